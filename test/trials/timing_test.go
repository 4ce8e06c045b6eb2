//go:build trials && linux

package trials

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A routeTimer times calls to one cloud. It compares each with moving the same bytes to and from a bare server.
type routeTimer struct {
	*scaleWorld
	process *process
	secure  *httptest.Server // the world's feeds and callbacks again, over TLS
	tokens  map[string]string
	timings []timing
}

type timing struct {
	name                string
	took, worst, needed time.Duration
}

func (t timing) distance() float64 { return float64(t.took) / float64(t.needed) }

func newRouteTimer(w *world) *routeTimer {
	s := &routeTimer{scaleWorld: newScaleWorld(w), secure: httptest.NewTLSServer(w.mux), tokens: map[string]string{}}
	w.tb.Cleanup(s.secure.Close)
	roots := filepath.Join(w.tb.TempDir(), "roots.pem")
	must(w.tb, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.secure.Certificate().Raw}), 0o600))
	filler := make([]byte, 1<<20)
	w.mux.HandleFunc("GET /bytes/{n}", func(w http.ResponseWriter, r *http.Request) {
		for n, _ := strconv.Atoi(r.PathValue("n")); n > 0; n -= len(filler) {
			w.Write(filler[:min(n, len(filler))])
		}
	})
	s.seedEach(millionFeeds, s.nth)
	s.process = s.start(setup{under: []string{"env", "SSL_CERT_FILE=" + roots}, flags: []string{"--list-all"}})
	s.announceAll(s.feeds, 32)
	s.tokens["/hosted/"] = s.run("token", "add", "host", "--scope", "host", "--names", "*", "--data", s.data)
	s.tokens["/"] = s.run("token", "add", "admin", "--data", s.data)
	return s
}

func (s *routeTimer) run(args ...string) string {
	path, err := program()
	must(s.tb, err)
	var failure bytes.Buffer
	cmd := exec.Command(path, args...)
	cmd.Stderr = &failure
	out, err := cmd.Output()
	if err != nil {
		s.tb.Errorf("%s: %v\n%.500s%.500s", args[0], err, out, &failure)
	}
	return strings.TrimSpace(string(out))
}

// call makes a request that must succeed, and returns the bytes that went both ways.
func (s *routeTimer) call(method, url, body string) (bytes int) {
	if strings.HasPrefix(url, "/") {
		url = s.base + url
	}
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	must(s.tb, err)
	req.Header.Set("Authorization", "Bearer "+cmp.Or(s.tokens[filepath.Dir(req.URL.Path)+"/"], s.tokens["/"]))
	req.Header.Set("Accept-Encoding", "identity")
	if method == http.MethodPost && !strings.HasPrefix(body, "<") {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	res, err := s.client.Do(req)
	must(s.tb, err)
	defer res.Body.Close()
	start, _ := io.ReadAll(io.LimitReader(res.Body, 400))
	rest, err := io.Copy(io.Discard, res.Body)
	if err != nil || res.StatusCode/100 != 2 || strings.Contains(string(start), `success="false"`) || strings.Contains(string(start), "<fault>") {
		s.tb.Errorf("%s %.200s: %s, %v: %s", method, url, res.Status, err, start)
	}
	return len(body) + len(start) + int(rest)
}

// time notes the median of some tries. do returns the size of each exchange that it can't do without.
func (s *routeTimer) time(name string, tries int, do func() (exchanges []int)) {
	var took, needed times
	for range tries {
		var exchanges []int
		took = append(took, timed(func() { exchanges = do() }))
		needed = append(needed, timed(func() {
			for _, size := range exchanges {
				s.call(http.MethodGet, s.hosts[0].url(fmt.Sprint("/bytes/", size)), "")
			}
		}))
	}
	s.timings = append(s.timings, timing{name, median(took), slices.Max(took), median(needed)})
}

// route times a call that needs only itself.
func (s *routeTimer) route(name, method, path, body string) {
	s.time(name, 9, func() []int { return []int{s.call(method, path, body)} })
}

// rank prints the timings, the furthest from its need first.
func (s *routeTimer) rank() {
	slices.SortFunc(s.timings, func(a, b timing) int { return cmp.Compare(b.distance(), a.distance()) })
	for _, t := range s.timings {
		figure(t.name, "%8.1fx %9.2f ms (worst %.1f; needs %.2f)", t.distance(), ms(t.took), ms(t.worst), ms(t.needed))
	}
	s.timings = nil
}
