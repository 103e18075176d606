package rpc

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"slipway.dev/slipway/internal/api/argo"
	"slipway.dev/slipway/internal/server/wire"
	"slipway.dev/slipway/internal/version"
)

// openAPI is an OpenAPI 2.0 document, the version that Argo CD serves. It is
// made from the types that the routes really decode and encode.
type openAPI struct {
	Swagger     string                          `json:"swagger"`
	Info        map[string]string               `json:"info"`
	Schemes     []string                        `json:"schemes"`
	Consumes    []string                        `json:"consumes"`
	Produces    []string                        `json:"produces"`
	Paths       map[string]map[string]operation `json:"paths"`
	Definitions map[string]*schema              `json:"definitions"`

	SecurityDefinitions map[string]map[string]string `json:"securityDefinitions"`
	Security            []map[string][]string        `json:"security"`
}

type operation struct {
	ID         string              `json:"operationId"`
	Tags       []string            `json:"tags"`
	Parameters []input             `json:"parameters,omitempty"`
	Responses  map[string]response `json:"responses"`
}

type input struct {
	Name             string  `json:"name"`
	In               string  `json:"in"`
	Required         bool    `json:"required,omitempty"`
	Type             string  `json:"type,omitempty"`
	Items            *schema `json:"items,omitempty"`
	CollectionFormat string  `json:"collectionFormat,omitempty"`
	Schema           *schema `json:"schema,omitempty"`
}

type response struct {
	Description string  `json:"description"`
	Schema      *schema `json:"schema"`
}

type schema struct {
	Ref        string             `json:"$ref,omitempty"`
	Type       string             `json:"type,omitempty"`
	Format     string             `json:"format,omitempty"`
	Items      *schema            `json:"items,omitempty"`
	Properties map[string]*schema `json:"properties,omitempty"`
	Values     *schema            `json:"additionalProperties,omitempty"`
}

func newOpenAPI(methods []*Method) *openAPI {
	d := &openAPI{
		Swagger: "2.0", Info: map[string]string{"title": "Slipway", "version": version.Version},
		Schemes: []string{"https"}, Consumes: []string{"application/json"}, Produces: []string{"application/json"},
		Paths: map[string]map[string]operation{}, Definitions: map[string]*schema{},
		SecurityDefinitions: map[string]map[string]string{"bearer": {"type": "apiKey", "in": "header", "name": "Authorization"}},
		Security:            []map[string][]string{{"bearer": {}}},
	}
	for _, method := range methods {
		service, name, _ := strings.Cut(method.Name[strings.LastIndex(method.Name, ".")+1:], "/")
		success := response{"The result.", d.schemaOf(method.Response)}
		if method.Streams {
			success = response{"One line for each result.", &schema{Type: "object", Properties: map[string]*schema{
				"result": success.Schema, "error": d.schemaOf(reflect.TypeFor[argo.StreamFailure]()),
			}}}
		}
		for i, route := range method.Routes {
			op := operation{
				ID: service + "_" + name, Tags: []string{service}, Parameters: d.inputs(method.Request, route),
				Responses: map[string]response{"200": success, "default": {"What went wrong.", d.schemaOf(reflect.TypeFor[argo.Failure]())}},
			}
			if i > 0 {
				op.ID += fmt.Sprint(i + 1)
			}
			template := strings.ReplaceAll(route.Path, "...", "")
			if d.Paths[template] == nil {
				d.Paths[template] = map[string]operation{}
			}
			d.Paths[template][strings.ToLower(route.Verb)] = op
		}
	}
	return d
}

func (d *openAPI) inputs(request reflect.Type, route Route) []input {
	var inputs []input
	for _, name := range route.parameters() {
		v, _ := fieldAt(reflect.New(request).Elem(), name)
		inputs = append(inputs, input{Name: name, In: "path", Required: true, Type: d.schemaOf(v.Type()).Type})
	}
	if route.Body == "*" {
		return append(inputs, input{Name: "body", In: "body", Required: true, Schema: d.schemaOf(request)})
	}
	if route.Verb == http.MethodGet {
		inputs = append(inputs, input{Name: "fields", In: "query", Type: "string"})
	}
	for _, member := range wire.Fields(request) {
		switch s := d.schemaOf(member.Type); {
		case member.Name == route.Body:
			inputs = append(inputs, input{Name: "body", In: "body", Required: true, Schema: s})
		case slices.Contains(route.parameters(), member.Name), s.Ref != "", s.Items != nil && s.Items.Ref != "":
		case s.Items != nil:
			inputs = append(inputs, input{Name: member.Name, In: "query", Type: s.Type, Items: s.Items, CollectionFormat: "multi"})
		default:
			inputs = append(inputs, input{Name: member.Name, In: "query", Type: s.Type})
		}
	}
	return inputs
}

func (d *openAPI) schemaOf(t reflect.Type) *schema {
	switch t.Kind() {
	case reflect.Pointer:
		return d.schemaOf(t.Elem())
	case reflect.String:
		return &schema{Type: "string"}
	case reflect.Bool:
		return &schema{Type: "boolean"}
	case reflect.Int, reflect.Int32, reflect.Int64:
		return &schema{Type: "integer", Format: fmt.Sprint("int", t.Bits())}
	case reflect.Map:
		return &schema{Type: "object", Values: d.schemaOf(t.Elem())}
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return &schema{Type: "string", Format: "byte"}
		}
		return &schema{Type: "array", Items: d.schemaOf(t.Elem())}
	}
	switch {
	case t == timeType || t.Name() == "MicroTime":
		return &schema{Type: "string", Format: "date-time"}
	case t == reflect.TypeFor[intstr.IntOrString]():
		return &schema{Type: "string", Format: "int-or-string"}
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		return &schema{Type: "object"}
	}
	name := path.Base(t.PkgPath()) + t.Name()
	if d.Definitions[name] == nil {
		definition := &schema{Type: "object", Properties: map[string]*schema{}}
		d.Definitions[name] = definition
		for _, member := range wire.Fields(t) {
			definition.Properties[member.Name] = d.schemaOf(member.Type)
		}
	}
	return &schema{Ref: "#/definitions/" + name}
}
