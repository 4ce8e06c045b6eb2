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
		Name     string  `json:"name"`
		In       string  `json:"in"`
		About    string  `json:"description"`
		Required bool    `json:"required,omitempty"`
		Schema   *schema `json:"schema"`
	}
	apiBody struct {
		About   string              `json:"description,omitempty"`
		Content map[string]apiMedia `json:"content"`
	}
	apiMedia struct {
		Schema *schema `json:"schema"`
	}
	schema struct {
		Ref        string             `json:"$ref,omitempty"`
		Type       string             `json:"type,omitempty"`
		Format     string             `json:"format,omitempty"`
		About      string             `json:"description,omitempty"`
		Items      *schema            `json:"items,omitempty"`
		Properties map[string]*schema `json:"properties,omitempty"`
		Values     *schema            `json:"additionalProperties,omitempty"`
		Required   []string           `json:"required,omitempty"`
	}
)

// A refusal is what RefuseJSON writes.
type refusal struct {
	Error string `json:"error" doc:"Why the call was refused."`
}

// serveOpenAPI describes the API from the very pages and types that serve it.
func (h *Handler) serveOpenAPI(w http.ResponseWriter, _ inbound.Call) error {
	api := &openAPI{Version: "3.1.0", Servers: []apiServer{{h.config.PublicURL}}, Paths: map[string]apiPath{}}
	api.Info.Title, api.Info.Version = "rsscloud console", "1"
	api.Components.Schemas = map[string]*schema{}
	api.Components.Security = map[string]apiScheme{"token": {"http", "bearer"}}
	for _, p := range h.pages() {
		if p.api != "" {
			api.Paths[p.api] = apiPath{api.operation(http.MethodGet, p, p.get), api.operation(http.MethodPost, p, p.post)}
		}
	}
	return replyJSON(w, api)
}

func (api *openAPI) operation(method string, p page, a *action) *operation {
	if a == nil {
		return nil
	}
	op := &operation{ID: strings.ToLower(method), Summary: a.summary, Responses: map[string]*apiBody{
		"200":     {"Success.", map[string]apiMedia{inbound.JSON: {api.schema(a.result)}}},
		"default": {"A refusal.", map[string]apiMedia{inbound.JSON: {api.schema(reflect.TypeFor[refusal]())}}},
	}}
	for _, word := range strings.FieldsFunc(strings.TrimPrefix(p.api, "/api"), func(r rune) bool { return r == '/' || r == '.' }) {
		op.ID += capital(word)
	}
	if p.private {
		op.Security = []map[string][]string{{"token": {}}}
	}
	form := &schema{Type: "object", Properties: map[string]*schema{}}
	for _, param := range a.params {
		op.Parameters = append(op.Parameters, apiParameter{param.name, "query", param.about, param.required, &schema{Type: "string"}})
		form.Properties[param.name] = &schema{Type: "string", About: param.about}
		if param.required {
			form.Required = append(form.Required, param.name)
		}
	}
	if method == http.MethodPost {
		op.Parameters, op.Body = nil, &apiBody{Content: map[string]apiMedia{inbound.FormType: {form}}}
	}
	return op
}

func (api *openAPI) schema(t reflect.Type) *schema {
	switch kind := t.Kind(); {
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
	name := capital(t.Name())
	if api.Components.Schemas[name] == nil {
		object := &schema{Type: "object", Properties: map[string]*schema{}}
		api.Components.Schemas[name] = object
		api.addFields(object, t)
	}
	return &schema{Ref: "#/components/schemas/" + name}
}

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
		property.About, object.Properties[name] = field.Tag.Get("doc"), property
		if !strings.Contains(options, "omit") {
			object.Required = append(object.Required, name)
		}
	}
}
