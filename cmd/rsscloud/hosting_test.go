//go:build unix

package main

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	ct "rsscloud/internal/cloudtest"
)

func (b binary) keepsUploads(t *testing.T) {
	const public, path = "https://cloud.example", "/hosted/ann-news.xml"
	data := ct.NewData(t)
	gate := ct.NewGate(t)
	reader := ct.NewReader(t, ct.WebSub)
	flags := []string{"--allow-net", "127.0.0.0/8", "--public-url", public, "--data", data}
	p := b.serve(t, flags...)
	launch(t, nil, string(b), "token", "add", "ann", "--scope", "host", "--data", data).wantRefusal("needs --names")
	launch(t, nil, string(b), "token", "add", "ann", "--names", "ann-*", "--data", data).wantRefusal("add --scope host")
	token := strings.TrimSpace(b.output(t, "token", "add", "ann", "--scope", "host", "--names", "ann-*", "--data", data))
	ct.Contains(t, b.output(t, "token", "list", "--data", data), "host ann-*")

	p.Bearer(token).Do(http.MethodPut, path, "", ct.RSS()).WantStatus(http.StatusCreated)
	p.Subscribe(reader, public+path)
	p.awaitLog("msg=subscribe")
	reader.OnNotify(gate.Hold)
	p.Bearer(token).Do(http.MethodPut, path, "", ct.RSS(ct.Item("1", "news"), ct.Item("2", strings.Repeat("long ", 200_000)))).WantOK()
	gate.Await(1)
	p.signal(syscall.SIGKILL)
	reader.OnNotify(nil)

	served := b.serve(t, flags...).Get(path).WantOK().Body
	if told := reader.Await(1).Text; !strings.Contains(served, "news") || told != served {
		t.Errorf("the cloud serves %.200q, and told %.200q", served, told)
	}
}

func (b binary) managesHubsWhileServing(t *testing.T) {
	data := ct.NewData(t)
	p := b.serve(t, "--data", data)
	add := func(name, host, topics string) []string {
		return []string{"hub", "add", name, "--host", host, "--topics", topics, "--data", data}
	}
	secret := strings.TrimSpace(b.output(t, append(add("ann", "Hub.Ann.example", "https://ann.example"), "--topics", "https://b.example/a,b")...))
	branded := func() bool {
		return strings.Contains(p.With("Host", "hub.ann.example").Get("/").Body, "<bdi>ann</bdi>")
	}
	ct.Eventually(t, "the hub's page", branded)
	list := b.output(t, "hub", "list", "--data", data)
	ct.Contains(t, list, "ann   hub.ann.example  https://ann.example/ https://b.example/a,b")
	ct.Lacks(t, list, secret)

	launch(t, nil, string(b), add("bob", "hub.ann.example", "https://bob.example/")...).wantRefusal("already a hub")
	launch(t, nil, string(b), add("bob", "https://hub.bob.example/", "https://bob.example/")...).wantRefusal("--host")
	launch(t, nil, string(b), add("bob", "127.0.0.1", "https://bob.example/")...).wantRefusal("--host")
	launch(t, nil, string(b), add("bob", "hub.bob.example", "bob.example")...).wantRefusal("--topics", "https://")
	launch(t, []string{"RSSCLOUD_TOPICS=https://all.example/"}, string(b), "hub", "add", "bob", "--host", "hub.bob.example", "--data", data).wantRefusal("--topics")

	b.output(t, "hub", "remove", "ann", "--data", data)
	ct.Eventually(t, "the hub is gone", func() bool { return !branded() })
	launch(t, nil, string(b), "hub", "remove", "ann", "--data", data).wantRefusal("no hub has that name")
}
