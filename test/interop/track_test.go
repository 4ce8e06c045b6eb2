//go:build interop

package interop

import (
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
)

func TestReaderTriesATrackQueryAndSeesAMatchArrive(t *testing.T) {
	c, home := startConsole(t)
	b := startBrowser(t)
	blog := newBlog(t, c, "ann.example")
	c.Announce(blog.URL)
	c.Advance(time.Minute) // it is listed by now
	b.visit(home)
	b.press("Track")
	b.submit("query", "tide (ferry | barge")
	b.read("a bracket opens that is never closed: tide ▶(ferry | barge")
	b.eval(`document.querySelector("input[name=query]").value += ")"`)
	b.press("Try it")
	b.read("Follow (barge | ferry) tide", "No recent entry matches")

	c.Publish(blog, "Only a ferry")
	c.Publish(blog, "Tide stops the ferry <img src=x>")
	b.read("Tide stops the ferry <img src=x>")
	ct.Lacks(t, b.eval("document.body.innerText"), "Only a ferry")
	feed := b.eval(`await (await fetch(document.querySelector("pre code").textContent)).text()`)
	ct.Contains(t, feed, "<title>Tide stops the ferry")
}
