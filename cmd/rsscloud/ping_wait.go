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

// A versionCheck decides whether the feed that is being served is the new version. The status says what it saw.
type versionCheck func(context.Context, client.Feed) (done bool, status string)

// wait fetches the feed until the new version is served. It fetches as a reader does, through any cache, because that
// is how readers will fetch it once they are told of the change.
func (cmd *pingCmd) wait(ctx context.Context, web *client.Client, c console) error {
	check, err := cmd.newVersionCheck(web)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, cmd.Timeout, errNotServed)
	defer cancel()
	last := "no answer came"
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		served, err := web.Discover(ctx, string(cmd.URL))
		var done bool
		var status string
		if err != nil {
			status = fmt.Sprint("it can't be read: ", err)
		} else {
			done, status = check(ctx, served)
		}
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("%w: %s", context.Cause(ctx), last)
		case done:
			printLine(c.Err, "%s", status)
			return nil
		case status != last:
			printLine(c.Err, "waiting: %s", status)
			last = status
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// newVersionCheck returns the check that the flags ask for.
func (cmd *pingCmd) newVersionCheck(web *client.Client) (versionCheck, error) {
	if cmd.File == "" && cmd.Expect == "" {
		return cmd.inferNewVersion(web), nil
	}
	var built []byte
	if cmd.File != "" {
		var err error
		built, err = os.ReadFile(cmd.File)
		if err != nil {
			return nil, fmt.Errorf("--file: %w", err)
		}
	}
	return func(_ context.Context, served client.Feed) (bool, string) {
		switch {
		case cmd.File != "" && !sameVersion(served.Resource, built):
			return false, "the feed differs from " + cmd.File
		case !containsText(served.Resource, cmd.Expect):
			return false, fmt.Sprintf("the feed does not hold %q", cmd.Expect)
		}
		return true, "the new version is being served"
	}, nil
}

// sameVersion compares as a cloud does, so that a comment added by a cache or a newer build date makes no difference.
func sameVersion(served client.Resource, body []byte) bool {
	return feed.Scan(served.Body, served.ContentType).Digest == feed.Scan(body, served.ContentType).Digest
}

// containsText looks for text in the feed's bytes, and then in its entries as a person would read them: in any
// encoding, with entities expanded, and however accents and spaces are coded.
func containsText(served client.Resource, text string) bool {
	if bytes.Contains(served.Body, []byte(text)) {
		return true
	}
	text = norm.NFKC.String(text)
	for _, entry := range feed.Scan(served.Body, served.ContentType).Entries {
		raw := string(entry.Raw)
		readable := norm.NFKC.String(raw + "\n" + html.UnescapeString(raw))
		if strings.Contains(readable, text) {
			return true
		}
	}
	return false
}

// inferNewVersion returns the check for when the user has not described the new version. It takes a cloud's copy of
// the feed as the old version. If no cloud has a copy, it can only wait for caches to refresh, and its status says so.
func (cmd *pingCmd) inferNewVersion(web *client.Client) versionCheck {
	start := time.Now()
	var old *oldVersion
	asked := false
	return func(ctx context.Context, served client.Feed) (bool, string) {
		if !asked {
			old = findOldVersion(ctx, web, served, cmd.services(served))
			asked = true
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

// findOldVersion returns the first old copy of the feed that one of the services has, or nil.
func findOldVersion(ctx context.Context, web *client.Client, f client.Feed, services []client.Service) *oldVersion {
	for _, s := range services {
		if old := fetchOldVersion(ctx, web, f, s); old != nil {
			return old
		}
	}
	return nil
}

// fetchOldVersion asks a service for its /copy of the feed. It returns nil if there is none, or if the cloud fetched
// the feed only now in order to answer, because such a copy may already be the new version.
func fetchOldVersion(ctx context.Context, web *client.Client, f client.Feed, s client.Service) *oldVersion {
	base, err := url.Parse(strings.TrimSuffix(s.URL, "/"))
	if err != nil {
		return nil
	}
	copyURL := base.ResolveReference(&url.URL{Path: "copy", RawQuery: "url=" + url.QueryEscape(f.NameAt(s))})
	asked := time.Now()
	copied, err := web.Fetch(ctx, copyURL.String(), nil)
	if err != nil || feed.Scan(copied.Body, copied.ContentType).Kind == feed.None {
		return nil
	}
	stored, err := http.ParseTime(copied.Header.Get("Last-Modified"))
	if err != nil {
		return nil
	}
	answered, err := http.ParseTime(copied.Header.Get("Date"))
	if err != nil {
		return nil
	}
	age := answered.Sub(stored)
	if age <= time.Since(asked)+time.Second {
		return nil
	}
	return &oldVersion{body: copied.Body, seen: time.Now().Add(-age)}
}
