package web

import (
	"encoding"
	"net/http"
	"reflect"
	"strings"
	"time"

	"rsscloud/transports/internal/inbound"
)

// These types are the part of OpenAPI 3.1 that the API needs.
type (
	openAPI struct {
		Version string `json:"openapi"`
		Info    struct {
			Title   string `json:"title"`
			Version string `json:"version"`
		} `json:"info"`
		Servers    []apiServer        `json:"servers"`
		Paths      map[string]apiPath `json:"paths"`
		Components struct {
			Schemas  map[string]*schema   `json:"schemas"`
			Security map[string]apiScheme `json:"securitySchemes"`
		} `json:"components"`
	}
	apiServer struct {
		URL string `json:"url"`
	}
	apiScheme struct {
		Type   string `json:"type"`
		Scheme string `json:"scheme"`
	}
	apiPath struct {
		Get  *operation `json:"get,omitempty"`
		Post *operation `json:"post,omitempty"`
	}
	operation struct {
		ID         string                `json:"operationId"`
		Summary    string                `json:"summary"`
		Security   []map[string][]string `json:"security,omitempty"`
		Parameters []apiParameter        `json:"parameters,omitempty"`
		Body       *apiBody              `json:"requestBody,omitempty"`
		Responses  map[string]*apiBody   `json:"responses"`
	}
	apiParameter struct {
		Name        string  `json:"name"`
		In          string  `json:"in"`
		Description string  `json:"description"`
		Required    bool    `json:"required,omitempty"`
		Schema      *schema `json:"schema"`
	}
	apiBody struct {
		Description string              `json:"description,omitempty"`
		Content     map[string]apiMedia `json:"content"`
	}
	apiMedia struct {
		Schema *schema `json:"schema"`
	}
	schema struct {
		Ref         string             `json:"$ref,omitempty"`
		Type        string             `json:"type,omitempty"`
		Format      string             `json:"format,omitempty"`
		Description string             `json:"description,omitempty"`
		Items       *schema            `json:"items,omitempty"`
		Properties  map[string]*schema `json:"properties,omitempty"`
		Values      *schema            `json:"additionalProperties,omitempty"`
		Required    []string           `json:"required,omitempty"`
	}
)

// A refusal describes the body that RefuseJSON writes.
type refusal struct {
	Error string `json:"error" doc:"Why the call was refused."`
}

// serveOpenAPI serves a description of the API. It is built from the pages and types that serve the API, so the two
// cannot disagree.
func (h *Handler) serveOpenAPI(w http.ResponseWriter, _ inbound.Call) error {
	api := &openAPI{Version: "3.1.0", Servers: []apiServer{{URL: h.config.PublicURL}}, Paths: map[string]apiPath{}}
	api.Info.Title = "rsscloud console"
	api.Info.Version = "1"
	api.Components.Schemas = map[string]*schema{}
	api.Components.Security = map[string]apiScheme{"token": {Type: "http", Scheme: "bearer"}}
	for _, p := range h.pages() {
		if p.apiPath == "" {
			continue
		}
		api.Paths[p.apiPath] = apiPath{
			Get:  api.operation(http.MethodGet, p, p.get),
			Post: api.operation(http.MethodPost, p, p.post),
		}
	}
	return replyJSON(w, api)
}

// operation describes one action of a page. It returns nil if the action is nil.
func (api *openAPI) operation(method string, p page, a *action) *operation {
	if a == nil {
		return nil
	}
	op := &operation{
		ID:      operationID(method, p.apiPath),
		Summary: a.summary,
		Responses: map[string]*apiBody{
			"200":     api.response("Success.", a.resultType),
			"default": api.response("A refusal.", reflect.TypeFor[refusal]()),
		},
	}
	if p.private {
		op.Security = []map[string][]string{{"token": {}}}
	}
	if method == http.MethodPost {
		op.Body = formBody(a.params)
	} else {
		op.Parameters = convertAll(a.params, queryParameter)
	}
	return op
}

// operationID returns a name such as getAdminFeeds, for a GET of /api/admin/feeds.
func operationID(method, path string) string {
	isSeparator := func(r rune) bool { return r == '/' || r == '.' }
	id := strings.ToLower(method)
	for _, word := range strings.FieldsFunc(strings.TrimPrefix(path, "/api"), isSeparator) {
		id += capitalize(word)
	}
	return id
}

func queryParameter(p param) apiParameter {
	return apiParameter{Name: p.name, In: "query", Description: p.description, Required: p.required, Schema: &schema{Type: "string"}}
}

func formBody(params []param) *apiBody {
	form := &schema{Type: "object", Properties: map[string]*schema{}}
	for _, p := range params {
		form.Properties[p.name] = &schema{Type: "string", Description: p.description}
		if p.required {
			form.Required = append(form.Required, p.name)
		}
	}
	return &apiBody{Content: map[string]apiMedia{inbound.FormType: {Schema: form}}}
}

func (api *openAPI) response(description string, t reflect.Type) *apiBody {
	return &apiBody{Description: description, Content: map[string]apiMedia{inbound.JSON: {Schema: api.schema(t)}}}
}

// schema describes the JSON of a Go type. A struct is added to the components under its Go name, and referred to.
func (api *openAPI) schema(t reflect.Type) *schema {
	kind := t.Kind()
	switch {
	case kind == reflect.Pointer:
		return api.schema(t.Elem())
	case t == reflect.TypeFor[time.Time]():
		return &schema{Type: "string", Format: "date-time"}
	case kind == reflect.String, t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return &schema{Type: "string"}
	case kind == reflect.Bool:
		return &schema{Type: "boolean"}
	case kind == reflect.Float64:
		return &schema{Type: "number"}
	case kind == reflect.Slice, kind == reflect.Array:
		return &schema{Type: "array", Items: api.schema(t.Elem())}
	case kind == reflect.Map:
		return &schema{Type: "object", Values: api.schema(t.Elem())}
	case kind != reflect.Struct:
		return &schema{Type: "integer"}
	}
	name := capitalize(t.Name())
	if api.Components.Schemas[name] == nil {
		object := &schema{Type: "object", Properties: map[string]*schema{}}
		api.Components.Schemas[name] = object
		api.addFields(object, t)
	}
	return &schema{Ref: "#/components/schemas/" + name}
}

// addFields adds a property to object for each field of a struct that appears in its JSON.
func (api *openAPI) addFields(object *schema, t reflect.Type) {
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous || !field.IsExported() || name == "-" {
			continue
		}
		property := api.schema(field.Type)
		if strings.Contains(options, "string") {
			property = &schema{Type: "string"}
		}
		property.Description = field.Tag.Get("doc")
		object.Properties[name] = property
		if !strings.Contains(options, "omit") {
			object.Required = append(object.Required, name)
		}
	}
}
