package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"rsscloud/internal/stage"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"rsscloud": main}) }

// TestScripts runs the real command line. Each script has a cloud at $CLOUD, and a site at $SITE.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Setup: func(env *testscript.Env) error {
		cloud, err := stage.StartCloud(t.Context())
		if err != nil {
			return err
		}
		env.Defer(func() { cloud.Close() })
		server := httptest.NewUnstartedServer(nil)
		env.Defer(server.Close)
		env.Setenv("SITE", "http://"+server.Listener.Addr().String())
		env.Setenv("CLOUD", cloud.URL)
		env.Setenv("PORT", cloud.URL[strings.LastIndexByte(cloud.URL, ':')+1:])
		env.Setenv("GORACE", "atexit_sleep_ms=0")
		// The site has its own copy of the variables, as the script goes on to use these.
		own := &testscript.Env{WorkDir: env.WorkDir, Vars: slices.Clone(env.Vars)}
		server.Config.Handler = &site{env: own, asked: map[string]int{}}
		server.Start()
		return nil
	}})
}

// A site serves a script's files, with its variables expanded. The nth request for
// NAME gets NAME.n if there is one, which stands for a deploy under way. Lines that start with "> " are headers.
type site struct {
	env   *testscript.Env
	mu    sync.Mutex
	asked map[string]int
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.asked[r.URL.Path]++
	name := filepath.Join(s.env.WorkDir, filepath.Base(r.URL.Path))
	n := s.asked[r.URL.Path]
	s.mu.Unlock()
	body, err := os.ReadFile(name + "." + strconv.Itoa(n))
	if err != nil {
		body, err = os.ReadFile(name)
	}
	if err != nil {
		http.NotFound(w, r)
		return
	}
	text := os.Expand(string(body), s.env.Getenv)
	text = strings.ReplaceAll(text, "AN HOUR AGO", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat))
	w.Header().Set("Content-Type", "text/xml")
	for strings.HasPrefix(text, "> ") {
		var line string
		line, text, _ = strings.Cut(text[2:], "\n")
		header, value, _ := strings.Cut(line, ": ")
		w.Header().Set(header, value)
	}
	w.Write([]byte(text))
}
