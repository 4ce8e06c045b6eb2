package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"rsscloud/discovery/feed"
	"rsscloud/transports/client"
)

const (
	firstPause   = 250 * time.Millisecond
	longestPause = 5 * time.Second
)

var errNotServed = errors.New("the new version was not seen within --timeout")

// A sign judges the feed as it is served. It returns whether to stop waiting, and what it saw.
type sign func(context.Context, client.Feed) (done bool, saw string)

// wait reads the feed until its sign is content. It asks as a reader does, through any cache, because readers who are
// told of a change will ask that way too.
func (cmd *pingCmd) wait(ctx context.Context, web *client.Client, c console) error {
	judge, err := cmd.sign(web)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, cmd.Timeout, errNotServed)
	defer cancel()
	last := "no answer came"
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		served, err := web.Discover(ctx, string(cmd.URL))
		done, saw := false, fmt.Sprint("it can't be read: ", err)
		if err == nil {
			done, saw = judge(ctx, served)
		}
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("%w: %s", context.Cause(ctx), last)
		case done:
			say(c.Err, "%s", saw)
			return nil
		case saw != last:
			say(c.Err, "waiting: %s", saw)
			last = saw
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (cmd *pingCmd) sign(web *client.Client) (sign, error) {
	if cmd.File == "" && cmd.Expect == "" {
		return cmd.inferred(web), nil
	}
	var built []byte
	if cmd.File != "" {
		var err error
		if built, err = os.ReadFile(cmd.File); err != nil {
			return nil, fmt.Errorf("--file: %w", err)
		}
	}
	return func(_ context.Context, served client.Feed) (bool, string) {
		switch {
		case cmd.File != "" && !sameVersion(served.Resource, built):
			return false, "the feed differs from " + cmd.File
		case !holds(served.Resource, cmd.Expect):
			return false, fmt.Sprintf("the feed does not hold %q", cmd.Expect)
		}
		return true, "the new version is being served"
	}, nil
}

// sameVersion compares as a cloud does, so that a comment added by a cache or a newer build date makes no difference.
func sameVersion(served client.Resource, body []byte) bool {
	return feed.Scan(served.Body, served.ContentType).Digest == feed.Scan(body, served.ContentType).Digest
}

// holds looks for text as it is written, and as it reads: in any encoding, with its entities expanded, and however its
// accents and spaces are coded.
func holds(served client.Resource, text string) bool {
	if bytes.Contains(served.Body, []byte(text)) {
		return true
	}
	text = norm.NFKC.String(text)
	for _, entry := range feed.Scan(served.Body, served.ContentType).Entries {
		if raw := string(entry.Raw); strings.Contains(norm.NFKC.String(raw+"\n"+html.UnescapeString(raw)), text) {
			return true
		}
	}
	return false
}

// inferred is the sign for when the new version is unknown. What a cloud last saw is the old version; without that,
// all that can be waited out is a cache. It claims no more than it saw.
func (cmd *pingCmd) inferred(web *client.Client) sign {
	start := time.Now()
	var old *oldVersion
	asked := false
	return func(ctx context.Context, served client.Feed) (bool, string) {
		if !asked {
			old, asked = findOldVersion(ctx, web, served, cmd.services(served)), true
		}
		cachedAt := time.Now().Add(-served.Age())
		switch {
		case old == nil && cachedAt.Before(start):
			return false, "a cache serves a copy from before this command started"
		case old == nil:
			return true, "no cache reports an old copy, but no cloud has one to compare with; to be sure of the version, use --file or --expect"
		case sameVersion(served.Resource, old.body):
			return false, "the feed is still the same as the cloud's copy"
		case cachedAt.Before(old.seen):
			return false, "a cache serves a copy older than the cloud's"
		}
		return true, "the feed differs from the cloud's copy, so a new version is being served"
	}
}

// An oldVersion is a cloud's copy of a feed.
type oldVersion struct {
	body []byte
	seen time.Time // by this machine's clock
}

// findOldVersion asks each service for its /copy. One that the cloud fetched only now, to answer, is not known to be old.
func findOldVersion(ctx context.Context, web *client.Client, f client.Feed, services []client.Service) *oldVersion {
	for _, s := range services {
		base, err := url.Parse(strings.TrimSuffix(s.URL, "/"))
		if err != nil {
			continue
		}
		asked := time.Now()
		copied, err := web.Fetch(ctx, base.ResolveReference(&url.URL{Path: "copy", RawQuery: "url=" + url.QueryEscape(f.NameAt(s))}).String(), nil)
		if err != nil || feed.Scan(copied.Body, copied.ContentType).Kind == feed.None {
			continue
		}
		stored, storedErr := http.ParseTime(copied.Header.Get("Last-Modified"))
		now, nowErr := http.ParseTime(copied.Header.Get("Date"))
		if held := now.Sub(stored); storedErr == nil && nowErr == nil && held > time.Since(asked)+time.Second {
			return &oldVersion{copied.Body, time.Now().Add(-held)}
		}
	}
	return nil
}
