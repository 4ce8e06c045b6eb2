//go:build trials && linux

package trials

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

func BenchmarkScaleAdminPages(b *testing.B) {
	s := newScaleWorld(begin(b))
	s.seedEach(millionFeeds, s.nth)
	p := s.start(setup{})
	token, err := exec.Command(p.cmd.Path, "token", "add", "trials", "--data", s.data).Output()
	must(b, err)

	var answer struct {
		Next     string
		Counting bool
	}
	var took times
	get := func(path string) {
		req, err := http.NewRequest(http.MethodGet, s.base+path, nil)
		must(b, err)
		req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
		var body string
		took = append(took, timed(func() { body, err = answerOf(s.client.Do(req)) }))
		must(b, err)
		answer.Next = ""
		if strings.HasPrefix(path, "/api/") {
			must(b, json.Unmarshal([]byte(body), &answer))
		}
	}
	report := func(name string) {
		figure(name, "%d pages; %s", len(took), took)
		atMost("  worst", ms(slices.Max(took)), 100, " ms")
		took = nil
	}

	for _, search := range []string{"feeds?q=no-such-feed", "subscriptions?q=no-such-callback", "subscriptions?only=owed"} {
		get("/api/admin/" + search)
		for answer.Next != "" {
			get("/api/admin/" + search + "&from=" + answer.Next)
		}
		report("to the end of " + search)
	}
	for range 5 {
		for _, page := range []string{"feeds", "subscriptions", "subscriptions?q=idle-99990-", "subscriptions?url=" + url.QueryEscape(s.nth(99_990).url)} {
			get("/admin/" + page)
		}
	}
	report("searches, as HTML")

	var counting time.Duration
	_, notifications := s.probe(s.feeds, func() {
		counting = timed(func() {
			get("/api/admin")
			for answer.Counting {
				get("/api/admin")
			}
		})
	})
	get("/admin")
	report("the overview, until it has counted the top usage")
	figure("counting the top usage", "%.1f s", counting.Seconds())
	figure("ping to last notification meanwhile", "%s", notifications)
	atMost("peak resident memory", p.peakMB(), 200, " MB")
}
