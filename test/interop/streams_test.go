//go:build interop

package interop

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"rsscloud/internal/cloudtest"
	rsscloud "rsscloud/internal/server"
)

func TestChromiumFollowsStreamsFromAnotherOrigin(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t, func(cfg *rsscloud.Config) { cfg.Listen = "127.0.0.1:0" })
	feed := cloudtest.NewFeed(t)
	b := startBrowser(t)

	manual, err := os.ReadFile("../../docs/streams.md")
	check(t, err)
	_, example, _ := strings.Cut(string(manual), "```html\n")
	example, _, _ = strings.Cut(example, "```")
	page := servePage(t, strings.NewReplacer("https://cloud.example", c.URL, "https://blog.example/rss.xml", feed.URL).Replace(example))
	const shown = `[...changes.children].map(li => li.textContent).join()`

	// The manual's example. The cloud restarts before the first event, so the browser has only the opening cursor.
	b.visit(page)
	b.await("events.readyState", "1")
	c.Restart()
	c.Publish(feed, "1 < 2 & é")
	b.await(shown, "1 < 2 & é")
	c.Publish(feed, "live")
	b.await(shown, "1 < 2 & é,live")
	b.visit("about:blank")
	c.Publish(feed, "while the tab was closed")
	b.visit(page)
	b.await(shown, "while the tab was closed")

	// A list, whose calls need preflights, and a long poll.
	b.eval(fmt.Sprintf(`Object.assign(window, {cloud: %q, feed: %q, heard: []})`, c.URL, feed.URL))
	id := b.eval(`(await (await fetch(cloud + "/lists", {method: "POST", headers: {"Content-Type": "text/x-opml"}, body: feed})).json()).id`)
	_, last, err := c.Server.Cloud.Events.Recent(t.Context(), nil, 1)
	check(t, err)
	head := fmt.Sprint(last)
	b.await(fmt.Sprintf(`(await (await fetch(cloud + "/poll?list=%s", {headers: {"Last-Event-ID": "%d"}})).json()).next`, id, last-1), head)
	b.await(`(await fetch(cloud + "/lists/`+id+`", {method: "PATCH", body: JSON.stringify({drop: [feed]})})).status`, "200")

	b.eval(`Object.assign(window.socket = new WebSocket(cloud.replace("http", "ws") + "/ws?firehose=false"), {
		onopen: () => socket.send(JSON.stringify({add: [feed]})),
		onmessage: ({data}) => heard.push(JSON.parse(data).url ?? JSON.parse(data).next),
		onclose: ({code}) => heard.push(code),
	})`)
	b.await("heard", head)
	c.Publish(feed, "by WebSocket")
	b.await("heard", head+","+feed.URL)
	c.Stop()
	b.await("heard", head+","+feed.URL+",1001")
}
