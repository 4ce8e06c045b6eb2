//go:build interop

package interop

import (
	"flag"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	ct "rsscloud/internal/cloudtest"
	app "rsscloud/internal/server"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the console's pages")

// startConsole starts a cloud that the browser can reach, under a path prefix.
func startConsole(t *testing.T) (c *ct.Cloud, home string) {
	address := freeAddress(t)
	c = ct.Start(t, func(cfg *app.Config) {
		cfg.Listen = address
		cfg.PublicURL = "http://" + address + "/cloud"
	})
	return c, c.Config.PublicURL + "/"
}

// newBlog starts a feed that its site's front page links to.
func newBlog(t *testing.T, c *ct.Cloud, host string) *ct.Feed {
	blog := ct.NewFeed(t)
	blog.URL = c.Name(host, blog.Site) + "/rss.xml"
	blog.Serve("/", "text/html", `<link rel="alternate" type="application/rss+xml" href="/rss.xml">`)
	return blog
}

// leave does what loads another page, and waits for that.
func (b browser) leave(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.eval("window.old = true")
	b.run(action)
	ct.Eventually(b.t, "the next page", func() bool {
		loaded, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("!window.old && document.readyState == 'complete'")) // it fails between pages
		return loaded
	})
}

// press follows the link or button with these words, by keyboard.
func (b browser) press(words string) {
	b.t.Helper()
	b.eval(`[...document.querySelectorAll("a, button")].find(e => e.textContent.trim() == ` + strconv.Quote(words) + `).focus()`)
	b.leave(chromedp.KeyEvent("\r"))
}

// submit types into a field, and presses Enter.
func (b browser) submit(name, value string) {
	b.t.Helper()
	b.eval(`document.querySelector("input[name=` + name + `]:not([type=hidden])").focus()`)
	b.leave(chromedp.KeyEvent(value + "\r"))
}

// read waits until the page shows all the parts.
func (b browser) read(parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		b.await("document.body.innerText.includes("+strconv.Quote(part)+") || document.body.innerText", "true")
	}
}

func TestBloggerSetsUpAFeedAndSeesANotificationArrive(t *testing.T) {
	c, home := startConsole(t)
	b := startBrowser(t)
	blog := newBlog(t, c, "ann.example")
	blog.URL = blog.Site.URL + "/rss.xml" // the check rightly refuses a cloud on loopback for a feed that is elsewhere
	b.visit(home)
	tags := b.eval(`document.querySelector("#tags").textContent.replace(/^Copy/, "")`)
	b.submit("url", blog.URL)
	b.read("Nobody has pinged that feed")
	b.press("Check its set-up")
	b.read("It names no cloud", "It has no self link")

	blog.SetHead(tags + `<atom:link rel="self" href="` + html.EscapeString(blog.URL) + `"/>`)
	b.press("Check again")
	b.read("It is set up for instant updates")
	b.press("Open a test inbox")
	b.read("Waiting for the first notification")
	b.press("Ping the feed")
	b.read("Pinged: nothing new")
	c.Publish(blog, "Hello")
	b.read("Notification of version 1", "url="+url.QueryEscape(blog.URL))
	b.press(blog.URL)
	b.read("All is well", "Told 1 subscriber")

	c.Advance(time.Minute) // it is listed by now
	b.press("rsscloud")
	c.Publish(blog, "Again")
	b.await(`document.querySelectorAll(".ticker li").length`, "2")
	b.press(strings.TrimPrefix(blog.URL, "http://"))
	b.read("Version 2")
}

func TestDeveloperFindsOutWhyTheCallbackFails(t *testing.T) {
	c, home := startConsole(t)
	b := startBrowser(t)
	blog := newBlog(t, c, "ann.example")
	reader := ct.NewReader(t, ct.WebSub)
	c.Subscribe(reader, blog.URL)
	reader.OnNotify(ct.Answer(http.StatusForbidden, "CSRF token missing"))
	c.Publish(blog, "Hello")

	b.visit(home)
	b.submit("url", blog.URL)
	b.read("1 subscriber has yet to be told")
	b.press("find out why")
	b.submit("callback", reader.URL+reader.Path)
	b.read("The cloud called the callback, and it answered 403 Forbidden", "must answer with a 2xx", "Took")
	ct.Lacks(t, b.eval("location.href"), "notify")

	reader.OnNotify(nil)
	c.Advance(time.Hour)
	b.press("Look again")
	b.read("Subscribed, and owed nothing", "Delivered", "Failed: it answered 403")
}

// busyHour gives the pages something to show, and returns a feed with a subscriber that fails.
func busyHour(t *testing.T, c *ct.Cloud) (*ct.Feed, *ct.Reader) {
	var blogs []*ct.Feed
	site := ct.NewSite(t)
	for i, host := range []string{"ann.example", "notes.example", "a-rather-long-name-for-a-weblog.example"} {
		blogs = append(blogs, newBlog(t, c, host))
		for j := range 12 / (i + 1) {
			c.Subscribe(site.Reader(ct.Protocols()[j%5], fmt.Sprint("/", i, "/", j)), blogs[i].URL)
		}
	}
	failing := ct.NewReader(t, ct.REST)
	c.Subscribe(failing, blogs[0].URL)
	c.Publish(blogs[0], "Morning")
	for minute := range 25 {
		for i := range 1 + minute*7%4 {
			c.Publish(blogs[1+i%2], fmt.Sprint("Post ", minute, i))
		}
		if minute == 12 {
			c.Publish(blogs[0], "Noon")
		}
		c.Advance(2 * time.Minute)
	}
	failing.OnNotify(ct.Answer(http.StatusServiceUnavailable, "", "Retry-After", "300"))
	c.Publish(blogs[0], "Evening")
	c.Skip(40 * time.Second)
	return blogs[0], failing
}

func TestConsoleFitsEveryScreen(t *testing.T) {
	c, home := startConsole(t)
	b := startBrowser(t)
	blog, failing := busyHour(t, c)
	for name, path := range map[string]string{"home": "", "log": "viewLog", "stats": "stats", "register": "pleaseNotifyForm", "unknown": "feed?url=http://x.example/"} {
		b.visit(home + path)
		b.inspect(name)
	}
	feedPage := home + "feed?url=" + url.QueryEscape(blog.URL)
	b.visit(feedPage)
	b.inspect("feed")
	b.press("find out why")
	b.submit("callback", failing.URL+failing.Path)
	b.inspect("subscription")
	for name, button := range map[string]string{"check": "Check its set-up", "ping": "Ping it"} {
		b.visit(feedPage)
		b.press(button)
		b.inspect(name)
	}
	b.visit(feedPage)
	b.press("Open a test inbox")
	c.Publish(blog, "Night")
	b.read("arrived")
	b.inspect("inbox")
}

// inspect fails if the page is wider than a desktop's screen or a phone's.
func (b browser) inspect(name string) {
	b.t.Helper()
	for _, width := range []int64{1100, 360} {
		b.run(chromedp.EmulateViewport(width, 700))
		if b.eval("document.documentElement.scrollWidth > innerWidth") != "false" {
			b.t.Errorf("%s scrolls sideways at a width of %d", name, width)
		}
		if *screenshots != "" {
			b.photograph(fmt.Sprint(name, "-", width))
		}
	}
}

// photograph saves the whole page, light and dark.
func (b browser) photograph(name string) {
	b.t.Helper()
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		check(b.t, err)
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		check(b.t, err)
		check(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), picture, 0o644))
	}
}
