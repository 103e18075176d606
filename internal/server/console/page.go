package console

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"time"

	"slipway.dev/slipway/internal/api/fault"
	"slipway.dev/slipway/internal/server/rpc"
	"slipway.dev/slipway/internal/version"
)

// loadTimeout bounds the reading of one page's data.
const loadTimeout = 2 * time.Minute

// page is an address that shows something.
type page struct {
	path   string
	render func(*visit) (template.HTML, error)
	// every is how often an open page is read again. One with neither this nor watch stays as it was loaded.
	every time.Duration
	// watch, if set, calls changed whenever the page may be out of date, until stop is called.
	watch func(v *visit, changed func()) (stop func())
}

// show joins a template to the function that loads its data.
func show[T any](name string, load func(*visit) (T, error)) func(*visit) (template.HTML, error) {
	return func(v *visit) (template.HTML, error) {
		data, err := load(v)
		if err != nil {
			return "", err
		}
		return execute(name, data)
	}
}

func execute[T any](name string, data T) (template.HTML, error) {
	var out bytes.Buffer
	if err := templates().ExecuteTemplate(&out, name, data); err != nil {
		return "", fault.Internal.Errorf("drawing the page: %w", err)
	}
	return template.HTML(out.String()), nil
}

func digest(content []byte) string { return fmt.Sprintf("%.8x", sha256.Sum256(content)) }

func (p page) serve(v *visit) error {
	if v.wants(streamType) {
		return p.follow(v)
	}
	v.Limit(loadTimeout)
	content, err := p.render(v)
	if err != nil {
		return v.fail(err)
	}
	return v.write(http.StatusOK, content)
}

func (v *visit) wants(mediaType string) bool { return v.r.Header.Get("Accept") == mediaType }

// frame is what the layout shows round a page.
type frame struct {
	Title, Section, User, Version string
	Sections                      []section
	Content                       template.HTML
	Digest                        string
	Live                          bool
}

func (v *visit) write(status int, content template.HTML) error {
	f := frame{Title: v.title, Section: v.section, Version: version.Version, Content: content, Digest: digest([]byte(content))}
	if v.section != "" && v.Principal.SignedIn() {
		f.User, f.Sections, f.Live = v.Principal.Name, v.sections, true
	}
	whole, err := execute("layout", f)
	if err != nil {
		http.Error(v.w, err.Error(), http.StatusInternalServerError)
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, err = v.w.Write([]byte(whole))
	return err
}

// failure is an error as a page.
type failure struct{ Heading, Message string }

func (v *visit) explain(err error) template.HTML {
	f := failure{"This could not be done", err.Error()}
	switch kind := fault.KindOf(err); {
	case errors.Is(err, fault.ErrDenied):
		f = failure{"Nothing to show here", "It does not exist, or you may not see it."}
	case kind == fault.NotFound:
		f.Heading = "Nothing to show here"
	case kind == fault.Denied:
		f.Heading = "You may not do this"
	}
	v.title = f.Heading
	content, _ := execute("failure", f)
	return content
}

// fail answers with an error in the form that the browser asked for, and returns it.
func (v *visit) fail(err error) error {
	signedOut := fault.KindOf(err) == fault.Unauthenticated
	switch {
	case v.wants(jsonType) || v.wants(streamType):
		_ = rpc.WriteJSON(v.w, fault.HTTPStatus(err), outcome{Error: err.Error()})
	case signedOut && v.r.Method == http.MethodGet:
		_ = v.redirect("/login?" + url.Values{"next": {v.r.URL.RequestURI()}}.Encode())
	default:
		_ = v.write(fault.HTTPStatus(err), v.explain(err))
	}
	return err
}
