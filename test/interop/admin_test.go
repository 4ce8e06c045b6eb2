//go:build interop

package interop

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	ct "rsscloud/internal/cloudtest"
)

func TestOperatorFindsAndBlocksAnAbuser(t *testing.T) {
	address := freeAddress(t)
	data := filepath.Join(t.TempDir(), "rsscloud.db")
	start(t, t.TempDir(), binary, "serve", "--listen", address, "--data", data, "--allow-net", "127.0.0.0/8", "--unlimited", "127.0.0.1")
	awaitListener(t, "tcp", address)
	token, err := exec.Command(binary, "token", "add", "ops", "--data", data).Output()
	check(t, err)

	c := ct.NewClient(t, "http://"+address)
	blog := ct.NewFeed(t)
	reader := ct.NewReader(t, ct.REST)
	spam := ct.NewSite(t)
	abuser := c.From(spam.Addr.Addr())
	abuserAddr := spam.Addr.Addr().String()
	sink := spam.Reader(ct.REST, "/sink")
	c.Subscribe(reader, blog.URL)
	abuser.Subscribe(sink, blog.URL)
	for i := range 30 {
		abuser.Subscribe(sink, spam.Feed(fmt.Sprintf("/cheap-pills/%d/rss.xml", i)).URL)
	}

	b := startBrowser(t)
	at := func(path string) {
		t.Helper()
		b.await(`location.pathname + " " + document.readyState`, path+" complete")
		b.inspect(strings.ReplaceAll(path[1:], "/", "-"))
	}
	follow := func(selector, path string) {
		t.Helper()
		b.leave(chromedp.Click(selector))
		at(path)
	}
	b.visit(c.URL + "/")
	follow(`footer a[href="/admin"]`, "/admin/signin")
	b.run(chromedp.SendKeys(`input[name=token]`, strings.TrimSpace(string(token))))
	follow(`main button`, "/admin")
	b.await(`document.cookie`, "")
	for _, ranking := range []string{"callers", "networks", "callback-hosts", "feed-hosts"} {
		ct.Eventually(t, "the top usage to be counted", func() bool {
			b.visit(c.URL + "/admin")
			return b.eval(`document.querySelector("#`+ranking+` tbody td")?.innerText`) == abuserAddr
		})
	}
	follow(`#networks tbody a`, "/admin/feeds")
	b.await(`[...document.querySelectorAll("tbody tr")].filter(row => row.innerText.includes("cheap-pills")).length`, "30")

	// A page on another port is the same site, so the browser sends the cookie with its form.
	b.visit(servePage(t, `<form method="post" action="`+c.URL+`/admin/block"><button name="target" value="`+reader.Addr.Addr().String()+`">Win</button></form>`))
	follow(`button`, "/admin/block")
	ct.Contains(t, b.eval(`document.body.innerText`), "another site")

	b.visit(c.URL + "/admin")
	follow(`#callers tbody a`, "/admin/block")
	b.run(chromedp.SendKeys(`input[name=note]`, "<b>pills</b>"))
	follow(`form.card button`, "/admin/blocks")
	ct.Contains(t, b.eval(`document.querySelector("tbody").innerText`), abuserAddr, "<b>pills</b>", "by ops")
	abuser.Ping(ct.XMLRPC, blog.URL).WantRefusal("has blocked this address")
	blog.Post("news")
	c.Ping(ct.REST, blog.URL).WantOK()
	reader.Await(1)

	ct.Eventually(t, "the abuser's notification to be owed", func() bool {
		b.visit(c.URL + "/admin/subscriptions?only=owed")
		return strings.Contains(b.eval(`document.body.innerText`), sink.Callback)
	})
	sink.Want(0)
	b.inspect("admin-owed")
	b.run(chromedp.Click(`tbody summary`))
	follow(`tbody details button`, "/admin/subscriptions")
	ct.Contains(t, b.eval(`location.search + document.body.innerText`), "only=owed", "No subscription matches")

	follow(`.viewer button`, "/admin/signin")
	b.visit(c.URL + "/admin/blocks")
	at("/admin/signin")
}
