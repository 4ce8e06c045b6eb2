// Package diagnose tells a publisher whether a feed is set up for instant updates, and what to paste if it is not.
package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"mime"
	"strings"

	"rsscloud/discovery/feed"
	"rsscloud/transports/client"
)

// Level is how much a finding matters.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Skipped Level = "skipped" // could not be tested
	Warning Level = "warning" // works, but not for every reader or not at once
	Fault   Level = "fault"   // keeps readers from being told
)

// Subject is what a finding is about.
type Subject string

// The subjects.
const (
	TheFeed  Subject = "feed"
	Tags     Subject = "tags"
	SelfLink Subject = "self"
	Caching  Subject = "caching"
	TheCloud Subject = "cloud"
	TheHub   Subject = "hub"
	Trial    Subject = "trial"
)

// A Finding is the result of one test. Its texts may quote the feed and its servers, so they must be escaped.
type Finding struct {
	Level   Level   `json:"level"`
	Subject Subject `json:"subject"`
	Message string  `json:"message"`
	Fix     *Fix    `json:"fix,omitempty"`
}

// A Fix is what to paste, and where.
type Fix struct {
	Where string   `json:"where"` // such as "in <channel>"
	Lines []string `json:"lines"`
}

// A Report is all that was found about a feed.
type Report struct {
	URL      string    `json:"url"` // of the feed; for a page, the one that it links to
	Findings []Finding `json:"findings"`
}

// Count returns the number of findings at a level.
func (r Report) Count(level Level) (n int) {
	for _, f := range r.Findings {
		if f.Level == level {
			n++
		}
	}
	return n
}

// Options sets up a diagnosis. The zero value works.
type Options struct {
	// Client makes every request but those of Subscriber.
	Client client.Client
	// Subscriber makes trial subscriptions, and its handler must already be served. If it is nil, they are skipped.
	Subscriber *client.Subscriber
	// Suggest is the base URL of the rsscloud server to name in tags that are missing; by default, a placeholder.
	Suggest string
	// SuggestPort is that server's port in the <cloud> tag, if it is not the usual one.
	SuggestPort uint16
}

// Placeholder stands in a Fix for a server that the publisher has yet to choose.
const Placeholder = "http://YOUR-CLOUD:5337"

// A diagnosis collects the findings about one feed.
type diagnosis struct {
	Options
	feed     client.Feed
	findings []Finding
}

// Feed examines the feed at url, or the first one that the page at url links to.
func Feed(ctx context.Context, url string, opts Options) Report {
	opts.Suggest = strings.TrimSuffix(cmp.Or(opts.Suggest, Placeholder), "/")
	d := &diagnosis{Options: opts}
	found, err := d.Client.Discover(ctx, url)
	if err != nil {
		d.add(Fault, TheFeed, nil, "It can't be read: %v.", err)
		return Report{URL: url, Findings: d.findings}
	}
	d.feed = found
	if d.checkFormat() {
		d.checkCharset()
		d.checkDates()
		d.checkTags()
		d.checkSelf(ctx)
		d.checkCaching(ctx)
		d.checkServices(ctx)
	}
	return Report{URL: d.feed.Asked, Findings: d.findings}
}

func (d *diagnosis) add(level Level, subject Subject, fix *Fix, format string, args ...any) {
	finding := Finding{Level: level, Subject: subject, Message: fmt.Sprintf(format, args...), Fix: fix}
	d.findings = append(d.findings, finding)
}

func newFix(where string, lines ...string) *Fix { return &Fix{Where: where, Lines: lines} }

func headerFix(line string) *Fix { return newFix("among the feed's HTTP headers", line) }

var formats = map[feed.Kind]struct{ name, mediaType string }{
	feed.RSS:  {"RSS", "application/rss+xml"},
	feed.Atom: {"Atom", "application/atom+xml"},
	feed.JSON: {"JSON Feed", "application/feed+json"},
}

// checkFormat reports whether there is anything that readers could subscribe to.
func (d *diagnosis) checkFormat() bool {
	if d.feed.Kind == feed.None {
		if len(d.feed.Hubs) > 0 {
			d.add(OK, TheFeed, nil, "It is no feed, but WebSub can carry any resource.")
			return true
		}
		fix := newFix("in the page's <head>", `<link rel="alternate" type="application/rss+xml" href="/YOUR-FEED.xml">`)
		d.add(Fault, TheFeed, fix, "It is not RSS, Atom or JSON Feed, and it links to no feed.")
		return false
	}
	format := formats[d.feed.Kind]
	d.add(OK, TheFeed, nil, "It is readable %s.", format.name)
	servedType, _, _ := mime.ParseMediaType(d.feed.ContentType)
	if !strings.HasSuffix(servedType, "xml") && !strings.HasSuffix(servedType, "json") {
		fix := headerFix("Content-Type: " + format.mediaType)
		d.add(Warning, TheFeed, fix, "It is served as %q, and hubs pass that on to readers.", d.feed.ContentType)
	}
	return true
}
