package web_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

const openAPIFile = "../../docs/openapi.json"

var update = flag.Bool("update", false, "rewrite docs/openapi.json")

func TestOpenAPIFileIsWhatTheCodeServes(t *testing.T) {
	c := ct.Start(t, func(cfg *server.Config) { cfg.PublicURL = "https://cloud.example" })
	served := c.Get("/api/openapi.json").WantOK().Body
	if *update {
		if err := os.WriteFile(openAPIFile, []byte(served), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	file, err := os.ReadFile(openAPIFile)
	if err != nil {
		t.Fatal(err)
	}
	if diff := gocmp.Diff(string(file), served); diff != "" {
		t.Errorf("the API has changed; if that is meant, run go test ./transports/web -run OpenAPIFile -update\n%s", diff)
	}
}

type apiSchema struct {
	Ref        string `json:"$ref"`
	Type       string
	Items      *apiSchema
	Properties map[string]*apiSchema
	Values     *apiSchema `json:"additionalProperties"`
	Required   []string
}

// checkSchema fails the test unless a decoded JSON value has the schema's type, has every field that the schema requires,
// and has no field that it does not describe.
func checkSchema(t *testing.T, at string, value any, s *apiSchema, named map[string]*apiSchema) {
	if s == nil {
		t.Errorf("%s is not described", at)
		return
	}
	if s.Ref != "" {
		s = named[strings.TrimPrefix(s.Ref, "#/components/schemas/")]
	}
	var types []string
	switch value := value.(type) {
	case string:
		types = []string{"string"}
	case bool:
		types = []string{"boolean"}
	case float64:
		types = []string{"number"}
		if value == float64(int64(value)) {
			types = append(types, "integer")
		}
	case []any:
		types = []string{"array"}
		for _, item := range value {
			checkSchema(t, at+"[]", item, s.Items, named)
		}
	case map[string]any:
		types = []string{"object"}
		for name, field := range value {
			checkSchema(t, at+"."+name, field, cmp.Or(s.Properties[name], s.Values), named)
		}
		for _, name := range s.Required {
			if value[name] == nil {
				t.Errorf("%s lacks %s", at, name)
			}
		}
	}
	if !slices.Contains(types, s.Type) {
		t.Errorf("%s is %v, which is not of type %s", at, value, s.Type)
	}
}

type apiDescription struct {
	Paths      map[string]map[string]apiOperation // by path, and then by method
	Components struct{ Schemas map[string]*apiSchema }
}

type apiOperation struct {
	Security  []any
	Responses map[string]struct {
		Content map[string]struct{ Schema *apiSchema }
	}
}

// schemaOf returns the schema that the operation promises for a reply's status and Content-Type.
func (op apiOperation) schemaOf(reply ct.Reply) *apiSchema {
	status := "default"
	if reply.OK {
		status = "200"
	}
	return op.Responses[status].Content[reply.Header.Get("Content-Type")].Schema
}

func TestEveryPublicOperationAnswersAsDescribed(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, listAll)
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.REST)
	box := decode[inboxView](t, c.Post("/api/inbox", "url", feed.URL))
	c.Subscribe(r, feed.URL)
	r.OnNotify(ct.Answer(http.StatusInternalServerError, ""))
	c.Publish(feed, "news")

	api := decode[apiDescription](t, c.Get("/api/openapi.json"))
	callers := map[string]func(string, ...string) ct.Reply{"get": c.Get, "post": c.Post}
	for path, methods := range api.Paths {
		for method, op := range methods {
			if op.Security != nil {
				continue
			}
			call := callers[method]
			withParams := call(path, "url", feed.URL, "callback", r.URL+r.Path, "id", box.ID).WantOK()
			withoutParams := call(path)
			for _, reply := range []ct.Reply{withParams, withoutParams} {
				var value any
				ct.Must(t, json.Unmarshal([]byte(reply.Body), &value))
				checkSchema(t, method+" "+path, value, op.schemaOf(reply), api.Components.Schemas)
			}
		}
	}
}
