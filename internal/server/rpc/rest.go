package rpc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"strings"

	strictjson "sigs.k8s.io/json"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/api/fault"
)

var parameter = regexp.MustCompile(`\{(\w+(?:\.\w+)*)(\.\.\.)?\}`)

// parameters returns the fields that the route's path holds.
func (r Route) parameters() []string {
	var names []string
	for _, match := range parameter.FindAllStringSubmatch(r.Path, -1) {
		names = append(names, match[1])
	}
	return names
}

// pattern returns the route as http.ServeMux takes it.
func (r Route) pattern() string {
	path := r.Path
	for _, name := range r.parameters() {
		path = strings.Replace(path, "{"+name, "{"+wildcard(name), 1)
	}
	return r.Verb + " " + path
}

func wildcard(name string) string { return strings.ReplaceAll(name, ".", "_") }

// restExchange is a call whose bodies are JSON. A stream is one JSON value a
// line, or server-sent events for a client that asks for those.
type restExchange struct {
	w       http.ResponseWriter
	r       *http.Request
	route   Route
	streams bool
	opened  bool
}

func (x *restExchange) receive(_ *Method, request any, limit int64) error {
	body, err := io.ReadAll(http.MaxBytesReader(x.w, x.r.Body, limit))
	if err != nil {
		return err
	}
	v := reflect.ValueOf(request).Elem()
	query, err := url.ParseQuery(x.r.URL.RawQuery)
	if err != nil {
		return fmt.Errorf("the query: %w", err)
	}
	for name, values := range query {
		if known, err := bind(v, name, values); err != nil {
			return fmt.Errorf("the parameter %s: %w", name, err)
		} else if !known {
			x.warn(fmt.Sprintf("unknown parameter %q", name))
		}
	}
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))); len(body) > 0 && x.route.Body != "" {
		if err := x.decode(body, v); err != nil {
			return fmt.Errorf("the body: %w", err)
		}
	}
	for _, name := range x.route.parameters() {
		if _, err := bind(v, name, []string{x.r.PathValue(wildcard(name))}); err != nil {
			return fmt.Errorf("%s in the path: %w", name, err)
		}
	}
	return nil
}

// maxValues bounds what a body can make the decoder allocate: "{}," asks for a whole struct.
const maxValues = 200_000

func (x *restExchange) decode(body []byte, request reflect.Value) error {
	if bytes.Count(body, []byte("{")) > maxValues {
		return fmt.Errorf("it has more than %d objects", maxValues)
	}
	into := request
	if x.route.Body != "*" {
		into, _ = fieldAt(request, x.route.Body)
	}
	if err := json.Unmarshal(body, into.Addr().Interface()); err != nil {
		return err
	}
	unknown, _ := strictjson.UnmarshalStrict(body, reflect.New(into.Type()).Interface(), strictjson.DisallowUnknownFields)
	for _, field := range unknown {
		x.warn(field.Error())
	}
	return nil
}

// warn names input that had no effect. Argo CD accepts it, so scripts must not fail on it.
func (x *restExchange) warn(text string) {
	if header := x.w.Header(); len(header.Values("Warning")) < 10 {
		header.Add("Warning", fmt.Sprintf("299 - %+.200q", text))
	}
}

func (x *restExchange) events() bool {
	return strings.Contains(x.r.Header.Get("Accept"), "text/event-stream")
}

func (x *restExchange) open() error { return x.emit(nil) }

func (x *restExchange) send(message any) error {
	if !x.streams {
		x.opened = true
		return WriteJSON(x.w, http.StatusOK, message)
	}
	return x.emit(&argo.StreamItem[any]{Result: &message})
}

func (x *restExchange) emit(item *argo.StreamItem[any]) error {
	contentType, form := "application/json", "%s\n"
	if x.events() {
		contentType, form = "text/event-stream", "data: %s\n\n"
	}
	x.w.Header().Set("Content-Type", contentType)
	x.opened = true
	if item == nil {
		return write(x.w, nil)
	}
	data, err := json.Marshal(item)
	if err != nil {
		return err
	}
	return write(x.w, fmt.Appendf(nil, form, data))
}

func (x *restExchange) finish(err error) {
	switch {
	case err == nil:
	case !x.opened:
		writeFailure(x.w, err)
	case x.streams:
		status := fault.HTTPStatus(err)
		_ = x.emit(&argo.StreamItem[any]{Error: &argo.StreamFailure{
			GRPCCode: int(fault.KindOf(err)), HTTPCode: status, Message: err.Error(), HTTPStatus: http.StatusText(status),
		}})
	}
}

// WriteJSON answers with one JSON value.
func WriteJSON(w http.ResponseWriter, status int, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", fmt.Sprint(len(data)))
	w.WriteHeader(status)
	// A client that has gone makes no difference to what was done.
	_ = write(w, data)
	return nil
}

func writeFailure(w http.ResponseWriter, err error) {
	if fault.KindOf(err) == fault.Unauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = WriteJSON(w, fault.HTTPStatus(err), argo.Failure{Error: err.Error(), Code: int(fault.KindOf(err)), Message: err.Error()})
}
