package watch

import (
	"context"
	"net/url"
	"regexp"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/transports/client"
)

// A feed is one that is watched.
type feed struct {
	given string // as the user named it
	memory
	unread bool // it could not be read when the plan was made
}

// A memory is what is kept on disk of a feed.
type memory struct {
	URL      string           `json:"url"` // the feed, where the user named its page
	Topic    string           `json:"topic,omitempty"`
	Services []client.Service `json:"services,omitempty"`
	// Its changes so far are known either by the cursor of the cloud at Log, or by its Digest.
	Log    string `json:"log,omitempty"`
	Digest string `json:"digest,omitempty"`
}

func (w *watcher) remember(f *feed) error { return save(w.state, "feed "+f.given, f.memory) }

// A plan says how each feed is watched.
type plan struct {
	made     time.Time
	logged   map[string][]*feed // by their cloud's base URL
	compared []*feed
}

// plan finds each feed's cloud. Without a network, it goes by what it remembers.
func (w *watcher) plan(ctx context.Context) (*plan, error) {
	feeds := make([]*feed, len(w.Feeds))
	for i, given := range w.Feeds {
		feeds[i] = &feed{given: given}
	}
	if err := each(ctx, feeds, w.discover); err != nil {
		return nil, err
	}
	feeds = distinct(feeds)
	hasLog := w.findLogs(ctx, feeds)
	p := &plan{made: time.Now().Round(0), logged: map[string][]*feed{}}
	for _, f := range feeds {
		if base := f.firstLog(hasLog); base != "" {
			p.logged[base] = append(p.logged[base], f)
		} else {
			p.compared = append(p.compared, f)
		}
	}
	return p, ctx.Err()
}

func (w *watcher) discover(ctx context.Context, f *feed) (err error) {
	if f.memory, err = load[memory](w.state, "feed "+f.given); err != nil {
		return err
	}
	if w.Cloud.URL != "" {
		f.URL, f.Topic, f.Services = f.given, f.given, []client.Service{w.Cloud}
		return nil
	}
	found, err := w.client.Discover(ctx, f.given)
	if err == nil {
		f.URL, f.Topic, f.Services = found.Asked, found.Topic, found.Services()
		return nil
	}
	if f.unread = true; f.URL == "" {
		f.URL = f.given
	}
	if ctx.Err() == nil {
		w.Say("%s can't be read just now: %v", f.given, err)
	}
	return ctx.Err()
}

// distinct drops the feeds that were named twice, in any spelling.
func distinct(feeds []*feed) (kept []*feed) {
	seen := map[string]bool{}
	for _, f := range feeds {
		if key := keyOf(f.URL); !seen[key] {
			kept, seen[key] = append(kept, f), true
		}
	}
	return kept
}

func keyOf(feedURL string) string {
	key, _ := cloud.ParseURL(feedURL)
	return key
}

var endpoint = regexp.MustCompile(`(?i)/((rsscloud/)?(pleaseNotify|ping)|RPC2|soap|websub|hub)/?$`)

// baseOf returns where a service's log would be if it were one of ours, or "".
func baseOf(s client.Service) string {
	u, err := url.Parse(s.URL)
	if err != nil || u.RawQuery != "" || !endpoint.MatchString(u.Path) {
		return ""
	}
	return strings.TrimSuffix(endpoint.ReplaceAllString(keyOf(s.URL), ""), "/")
}

// findLogs asks each cloud whether it keeps a log, unless it is known to.
func (w *watcher) findLogs(ctx context.Context, feeds []*feed) map[string]bool {
	hasLog := map[string]bool{}
	var unknown []string
	for _, f := range feeds {
		for _, s := range f.Services {
			base := baseOf(s)
			if _, met := hasLog[base]; !met && base != "" {
				at, err := load[place](w.state, "cloud "+base)
				if hasLog[base] = at.Cursor != "" || err != nil; !hasLog[base] { // its follower reports the error
					unknown = append(unknown, base)
				}
			}
		}
	}
	found := make(chan string, len(unknown))
	_ = each(ctx, unknown, func(ctx context.Context, base string) error {
		if _, err := (&eventLog{watcher: w, base: base}).ask(ctx, 0); err == nil {
			found <- base
		}
		return nil
	}) // fails only when the watch ends
	close(found)
	for base := range found {
		hasLog[base] = true
	}
	return hasLog
}

func (f *feed) firstLog(hasLog map[string]bool) string {
	for _, s := range f.Services {
		if base := baseOf(s); hasLog[base] {
			return base
		}
	}
	return ""
}
