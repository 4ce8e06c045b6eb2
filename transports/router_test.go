package transports

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"rsscloud/cloud"
	"rsscloud/cloud/engine"
	"rsscloud/sqlite"
)

func startEngine(t testing.TB) *engine.Engine {
	db, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "data.db"))
	if err != nil {
		t.Fatal(err)
	}
	e := engine.Start(engine.Config{Store: db})
	t.Cleanup(func() {
		e.Close(context.Background())
		db.Close()
	})
	return e
}

func TestRefusalsSpeakTheRoutesProtocol(t *testing.T) {
	router := NewRouter(Config{Engine: startEngine(t), PublicURL: "https://hub.example/cloud"})
	for _, c := range []struct {
		path, shape string
		malformed   int
	}{
		{"/pleaseNotify/", `<notifyResult success="false"`, 200},
		{"/cloud/RSSCloud/pleasenotify", `<notifyResult success="false"`, 200},
		{"/rssCloud/ping", `<result success="false"`, 200},
		{"/pingSiteForm", `<result success="false"`, 200},
		{"/RPC2", "<int>4</int>", 200},
		{"/soap", "<faultcode>", 500},
		{"/weblogUpdates", "<faultcode>", 500},
		{"/hub", "", 400},
		{"/cloud/websub", "", 400},
	} {
		for size, want := range map[int]int{0: c.malformed, maxBody + 1: 413} {
			w := post(router, "192.0.2.7:1", c.path, bytes.NewReader(make([]byte, size)))
			if w.Code != want || !strings.Contains(w.Body.String(), c.shape) {
				t.Errorf("%s with %d bytes: got %d %s", c.path, size, w.Code, w.Body)
			}
		}
	}
	statusOfGet := map[string]int{
		"/ping":           405,
		"/RPC2":           405,
		"/hub":            405,
		"/pingForm":       200,
		"/cloud/pingForm": 200,
		"/soap?wsdl":      200,
		"/copy":           400,
		"/api/feed":       400,
		"/x":              404,
	}
	for path, want := range statusOfGet {
		w := httptest.NewRecorder()
		router.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		asksForPost := w.Header().Get("Allow") == "POST" && strings.Contains(w.Body.String(), "takes a POST of")
		if w.Code != want || (want == http.StatusMethodNotAllowed && !asksForPost) {
			t.Errorf("GET %s: got %d %s", path, w.Code, w.Body)
		}
	}
}

func TestBusyNeverLooksLikeSuccess(t *testing.T) {
	for _, rt := range routes(Config{Engine: startEngine(t)}, newGate(Config{})) {
		w := httptest.NewRecorder()
		rt.refuse(w, &http.Request{}, cloud.Errorf(cloud.Busy, "the disk is full"))
		if w.Code != http.StatusServiceUnavailable || w.Header().Get("Retry-After") == "" || !strings.Contains(w.Body.String(), "disk is full") {
			t.Errorf("%s: got %d %s", rt.paths[0], w.Code, w.Body)
		}
	}
}

func BenchmarkRouteAndGate(b *testing.B) {
	router := NewRouter(Config{Engine: startEngine(b), Unlimited: prefixes("192.0.2.0/24")})
	r := httptest.NewRequest(http.MethodGet, "/soap", nil)
	for b.Loop() {
		w := httptest.NewRecorder()
		w.Body = nil
		router.ServeHTTP(w, r)
	}
}
