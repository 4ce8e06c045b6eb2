package web_test

import (
	"flag"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

const openAPIFile = "../../docs/openapi.json"

var update = flag.Bool("update", false, "rewrite docs/openapi.json")

func TestOpenAPIFileIsWhatTheCodeServes(t *testing.T) {
	c := cloudtest.Start(t, func(cfg *server.Config) { cfg.PublicURL = "https://cloud.example" })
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
	if diff := cmp.Diff(string(file), served); diff != "" {
		t.Errorf("the API has changed; if that is meant, run go test ./transports/web -run OpenAPIFile -update\n%s", diff)
	}
}
