//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	ct "rsscloud/internal/cloudtest"
)

// output runs a command that must succeed.
func (b binary) output(t *testing.T, args ...string) string {
	t.Helper()
	p := launch(t, nil, string(b), args...)
	if p.wait() != 0 {
		t.Fatalf("%v: %s", args, &p.log)
	}
	return p.out.String()
}

func (b binary) managesTokensWhileServing(t *testing.T) {
	data := ct.NewFile(t)
	launch(t, nil, string(b), "token", "add", "ops", "--data", data).wantRefusal("--data", "there is no file")
	if _, err := os.Stat(data); err == nil {
		t.Fatal("a command made the file")
	}
	p := b.serve(t, "--data", data)
	token := strings.TrimSpace(b.output(t, "token", "add", "ops", "--data", data))
	reading := strings.TrimSpace(b.output(t, "token", "add", "viewer", "--scope", "read", "--data", data))
	launch(t, nil, string(b), "token", "add", "ops", "--data", data).wantRefusal("already a token named ops")
	launch(t, nil, string(b), "token", "add", "two\nlines", "--data", data).wantRefusal("name")
	launch(t, nil, string(b), "token", "add", "x", "--scope", "root", "--data", data).wantRefusal("--scope", "read")
	list := b.output(t, "token", "list", "--data", data)
	ct.Contains(t, list, "ops     admin", "viewer  read")
	ct.Lacks(t, list, token, reading)

	p.Bearer(token).Post("/api/admin/block", "target", "spam.test").WantOK()
	p.Bearer(reading).Post("/api/admin/unblock", "target", "spam.test").WantStatus(http.StatusForbidden)
	b.output(t, "token", "revoke", "ops", "--data", data)
	p.Bearer(token).Get("/api/admin/blocks").WantStatus(http.StatusUnauthorized)
	ct.Contains(t, p.Bearer(reading).Get("/api/admin/blocks").Body, "spam.test")
	launch(t, nil, string(b), "token", "revoke", "ops", "--data", data).wantRefusal("no token has that name")
}

func (b binary) reportsStatus(t *testing.T) {
	data := ct.NewFile(t)
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.REST)
	p := b.serve(t, "--local", "--data", data)
	p.Subscribe(r, feed.URL)
	r.OnNotify(ct.Answer(http.StatusBadGateway, ""))
	feed.Post("news")
	p.Ping(ct.REST, feed.URL).WantOK()
	ct.Eventually(t, "the failure to be stored", func() bool { return strings.Contains(b.output(t, "status", "--data", data), "1 notification to retry") })
	ct.Contains(t, b.output(t, "status", "--data", data), "Server         running", "1 (1 wanted", "Subscriptions  1")

	p.signal(syscall.SIGKILL)
	var s cloudStatus
	err := json.Unmarshal([]byte(b.output(t, "status", "--json", "--data", data)), &s)
	if err != nil || s.Running || s.Subscriptions != 1 || s.Owed != 1 || s.Bytes == 0 || s.LastChange.IsZero() {
		t.Errorf("after a kill the status is %+v (%v)", s, err)
	}
}

func (b binary) logsJSONWithoutSecrets(t *testing.T) {
	data := ct.NewData(t)
	feed := ct.NewFeed(t)
	r := ct.NewSite(t).Reader(ct.PuSH, "/secret-path")
	p := b.serve(t, "--local", "--data", data, "--log-format", "json")
	token := strings.TrimSpace(b.output(t, "token", "add", "ops", "--data", data))
	private := feed.URL + "?key=secret-feed-key"
	r.Secret = "secret-signing-key"
	p.Subscribe(r, private)
	p.Ping(ct.REST, private).WantOK()
	p.Bearer(token).Post("/api/admin/unlist", "url", private).WantOK()
	p.Bearer("secret-typo").Get("/api/admin")
	p.Post("/admin/signin", "token", token)
	p.signal(syscall.SIGTERM)

	var messages string
	for line := range strings.Lines(p.log.String()) {
		var entry struct{ Level, Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			t.Errorf("%q: %v", line, err)
		}
		messages += fmt.Sprintln(entry.Level, entry.Msg)
	}
	ct.Contains(t, messages, "INFO subscribe", "INFO ping", "INFO admin", "WARN call refused")
	ct.Lacks(t, p.log.String(), "secret-", token)
}
