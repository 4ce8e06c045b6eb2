//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"rsscloud/cloud"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/pgtest"
)

const defaultPoll = 5 * time.Minute

// A walk runs some of the manual's blocks, which it is given in the order of their names, and checks what they did.
type walk struct {
	follow func(w *world, blocks []string)
	blocks []string
}

func walks() map[string]walk {
	of := func(follow func(*world, []string), blocks ...string) walk { return walk{follow, blocks} }
	return map[string]walk{
		"first run":   of(firstRun, "README.md serve --local", "README.md rsscloud demo", "README.md /events", "README.md /ping"),
		"pings":       of(pings, "publishers.md /ping", "publishers.md ping https://blog.example/rss.xml\n", "publishers.md --file"),
		"checks":      of(checks, "publishers.md --suggest", "publishers.md --callback"),
		"hosted feed": of(hostedFeed, "hosting.md curl -T"),
		"branded hub": of(brandedHub, "hosting.md hub add", "hosting.md hub.signature"),
		"readers":     of(readers, "readers.md /pleaseNotify", "readers.md /websub", "readers.md /api/feed", "readers.md /api/subscription"),
		"polling":     of(polling, "polling.md /poll"),
		"streams":     of(streams, "streams.md /events", "streams.md /lists"),
		"entries":     of(entries, "entries.md /events"),
		"watch":       of(watches, "streams.md watch https", "streams.md notify-send"),
		"superfeedr": of(superfeedr, "superfeedr.md hub.mode=subscribe", "superfeedr.md hub.mode=retrieve", "superfeedr.md hub.mode=replay",
			"superfeedr.md hub.mode=list"),
		"track":          of(tracks, "track.md /events", "track.md /websub"),
		"relay":          of(relay, "protocols.md --relay"),
		"xmpp":           of(component, "xmpp.md --xmpp"),
		"serving":        of(serving, "operators.md serve --listen", "operators.md --trusted-proxy", "operators.md --metrics-listen"),
		"administration": of(administration, "console.md token add", "console.md /api/admin", "operators.md rsscloud status"),
		"moving":         of(moving, "moving.md subscriptions.v2.json", "moving.md backup", "operators.md backup", "moving.md export"),
		"cluster":        of(cluster, "cluster.md rsscloud export", "cluster.md rsscloud serve"),
		"comparison":     of(comparison, "comparison.md rsscloud compare"),
	}
}

func firstRun(w *world, b []string) {
	w.swap("go run ./cmd/rsscloud", "rsscloud", "go test ./...", ":")
	w.serve(b[0]).Ping(ct.REST, w.feed.URL).WantOK()
	w.run(b[1], "All three were told")
	events := w.start(b[2])
	w.await(events, "id:")
	w.feed.Post("news")
	w.run(b[3], `success="true"`, `"outcome": "changed"`)
	w.await(events, w.feed.URL)
}

func pings(w *world, b []string) {
	r := w.subscriber(ct.WebSub)
	for i, text := range b {
		w.feed.Post(fmt.Sprint("post ", i))
		w.write("public/rss.xml", w.feed.Body())
		w.run(text, "Thanks for the ping")
		ct.Contains(w, r.Want(i+1).Text, fmt.Sprint("post ", i))
	}
}

func checks(w *world, b []string) {
	w.run(b[0], "No faults")
	callback := w.spareAddress()
	w.swap("me.example:8080", callback, "listen :8080", "listen "+callback)
	w.run(b[1], "was verified", "No faults")
}

func hostedFeed(w *world, b []string) {
	w.write("feed.xml", ct.RSS(ct.Item("1", "uploaded")))
	w.run(b[0], w.cloud.URL+"/hosted/ann.xml")
	ct.Contains(w, w.cloud.Get("/hosted/ann.xml").WantOK().Body, "uploaded", `rel="hub"`)
}

func brandedHub(w *world, b []string) {
	_, port, _ := net.SplitHostPort(w.cloud.Server.Addr.String())
	w.swap("https://hub.blog.example", "http://hub.localhost:"+port, "hub.blog.example", "hub.localhost")
	r := w.subscriber(ct.WebSub)
	w.set("SECRET=" + w.run(b[0]+`echo "$SECRET"`))
	w.cloud.Restart() // in place of the second that a running cloud may take to see the hub
	w.write("new.xml", ct.RSS(ct.Item("2", "pushed")))
	w.run(b[1])
	ct.Contains(w, r.Want(1).Text, "pushed")
}

func readers(w *world, b []string) {
	secure := ct.NewSite(w, ct.TLS)
	thin := secure.Reader(ct.REST, "/notify")
	fat := w.reader.Reader(ct.WebSub, "/push/UNGUESSABLE")
	name := w.cloud.Name("reader.example.com", secure)
	w.swap("domain=reader.example", "domain=reader.example.com", "port=443", fmt.Sprint("port=", secure.Addr.Port()),
		"https://reader.example/notify", "$CALLBACK")
	w.set("CALLBACK=" + name + "/notify")
	w.run(b[0], `success="true"`)
	w.run(b[1])
	w.cloud.Publish(w.feed, "news")
	thin.Want(1)
	ct.Contains(w, fat.Want(1).Header.Get("X-Hub-Signature"), "sha256=")
	w.run(b[2], `"told": 2`)
	w.run(b[3], `"state": "current"`)
}

func polling(w *world, b []string) {
	w.feed.SetHead("")
	w.run(b[0], `"events":[]`, `"by": "polling"`)
	w.feed.Post("unannounced")
	w.cloud.Advance(2 * defaultPoll)
	ct.Contains(w, w.cloud.Get("/poll", "since", "0", "timeout", "0", "url", w.feed.URL).Body, w.feed.URL)
}

func streams(w *world, b []string) {
	events := w.start(b[0])
	w.await(events, "id:")
	w.cloud.Publish(w.feed, "news")
	w.await(events, w.feed.URL)
	w.write("subscriptions.opml", `<opml><body><outline xmlUrl="`+w.feed.URL+`"/></body></opml>`)
	w.run(b[1], `"feeds":1`)
}

func entries(w *world, b []string) {
	events := w.start(b[0])
	w.await(events, "id:")
	w.cloud.Publish(w.feed, "news")
	w.await(events, `"change":"new"`)
}

func watches(w *world, b []string) {
	w.set("RSSCLOUD_CALLBACK_LISTEN=127.0.0.1:0")
	w.write("feeds.opml", `<opml><body><outline xmlUrl="`+w.feed.URL+`"/></body></opml>`)
	w.write("notify-send", "#!/bin/sh\necho \"$1: $2\"\n")
	plain := w.start(b[0])
	desktop := w.start(b[1])
	plain.awaitLog("by direct callback")
	desktop.awaitLog("by direct callback")
	w.cloud.Publish(w.feed, "news")
	w.await(plain, w.feed.URL)
	w.await(desktop, "Feed changed: "+w.feed.URL)
}

func superfeedr(w *world, b []string) {
	r := w.reader.Reader(ct.WebSub, "/hook")
	w.run(b[0], `"title":"first"`)
	w.cloud.Publish(w.feed, "news")
	ct.Contains(w, r.Want(1).Text, `"title":"news"`)
	w.run(b[1], `"title":"news"`, `"title":"first"`)
	w.run(b[2])
	ct.Contains(w, r.Want(2).Text, `"title":"first"`)
	w.set("TOKEN=" + w.cloud.Token("me", cloud.ScopeRead))
	w.run(b[3], r.Callback)
}

func tracks(w *world, b []string) {
	w.cloud.Announce(w.feed.URL) // which lists it
	r := w.reader.Reader(ct.WebSub, "/callback")
	events := w.start(b[0])
	w.await(events, "\nid:")
	ct.Contains(w, events.out.String(), "<title>Track:")
	w.run(b[1])
	w.cloud.Publish(w.feed, "The ferry waits for the tide")
	w.await(events, "The ferry waits")
	ct.Contains(w, r.Await(1).Text, "The ferry waits")
}

func relay(w *world, b []string) {
	w.swap("https://relay.example", w.reader.URL)
	w.set("RSSCLOUD_LOCAL=true")
	p := w.serve(b[0])
	p.XMLRPC("weblogUpdates.extendedPing", "A blog", w.feed.Site.URL+"/", w.feed.URL).WantOK()
	ct.Eventually(w, "the relayed ping", func() bool { return w.reader.Hits("/RPC2") > 0 })
}

// component goes as far as the stream's header; interop has the rest, with Prosody.
func component(w *world, b []string) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		w.Fatal(err)
	}
	defer listener.Close()
	w.swap("127.0.0.1:5347", listener.Addr().String())
	w.serve(b[0])
	_ = listener.SetDeadline(time.Now().Add(ct.Patience))
	conn, err := listener.Accept()
	if err != nil {
		w.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(ct.Patience))
	in := bufio.NewReader(conn)
	var header string
	for !strings.Contains(header, "feeds.example.org") {
		header, err = in.ReadString('>')
		if err != nil {
			w.Fatalf("the component did not name its domain: %v", err)
		}
	}
}

func serving(w *world, b []string) {
	ct.Contains(w, w.serve(b[0]).Get("/api/cloud").WantOK().Body, w.cloud.URL+"/websub")

	proxied := w.serve(b[1])
	proxied.With("X-Forwarded-For", "203.0.113.7").Ping(ct.REST, w.feed.URL).WantRefusal("--allow-net")
	proxied.awaitLog("203.0.113.7")

	metrics := w.spareAddress()
	w.swap("127.0.0.1:9337", metrics)
	w.serve(b[2])
	ct.Contains(w, ct.NewClient(w, "http://"+metrics).Get("/metrics").WantStatus(http.StatusOK).Body, "rsscloud_pings_total")
}

func administration(w *world, b []string) {
	w.set("TOKEN=" + w.run(b[0]))
	w.run(b[1], "203.0.113.0/24")
	w.run(b[2], "running")
	var status struct{ Blocks, Tokens int }
	err := json.Unmarshal([]byte(w.run("rsscloud status --json")), &status)
	if err != nil || status.Blocks != 1 || status.Tokens != 1 {
		w.Errorf("the status is %+v (%v), want a block and a token", status, err)
	}
}

func moving(w *world, b []string) {
	w.feed.SetHead("") // or the copies' gateways would subscribe at the original, and check the feed unasked
	r := ct.NewReader(w, ct.REST)
	w.write("data/subscriptions.v2.json", readFile(w.T, nodeFile(w.T, w.feed.URL, nodeRecord(r.Callback, "http-post", "", time.Hour))))
	w.run(b[0], "1 added")
	w.run(b[1] + "mv monday.db first.db")
	w.run(b[2])
	w.run(b[3], "Subscriptions: 1.")
	for i, copied := range []string{"first.db", "monday.db", "new.db"} {
		ct.Start(w, ct.On(w.dir+"/"+copied)).Publish(w.feed, copied)
		r.Want(i + 1)
	}
}

func cluster(w *world, b []string) {
	data := pgtest.NewData(w)
	r := w.subscriber(ct.REST)
	w.cloud.Stop()
	w.swap("postgres://rsscloud:PASSWORD@db.internal/rsscloud?sslmode=verify-full", data)
	if move := w.start("RSSCLOUD_DATA='" + data + "'\n" + b[0]); move.wait() != 0 {
		w.Fatal(&move.log)
	}
	w.set("RSSCLOUD_LOCAL=true")
	for i, node := range []*process{w.start(b[1]), w.start(b[1]), w.start(b[1])} {
		w.feed.Post(fmt.Sprint("post ", i))
		node.ready().Ping(ct.REST, w.feed.URL).WantOK()
		r.Await(i + 1)
	}
}

func comparison(w *world, b []string) {
	w.set("RSSCLOUD_READERS=2", "RSSCLOUD_POSTS=1", "RSSCLOUD_EVERY=50ms", "RSSCLOUD_POLL_EVERY=50ms", "RSSCLOUD_OUTAGE=0")
	w.run(b[0], "PuSH 0.3")
	ct.Contains(w, readFile(w.T, w.dir, "rsscloud-or-websub.svg"), "PuSH 0.3")
}
