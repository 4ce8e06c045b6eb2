package cloud

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
)

// hubsPause is how often the store is asked for the hubs, which a command or another node may have changed.
const hubsPause = 500 * time.Millisecond

// A Hub is a publisher's own hub: this cloud under another host name, for some topics only.
type Hub struct {
	Name    string
	Host    string   // in lower-case ASCII, without a port
	Topics  []string // canonical URL prefixes
	Secret  string   // that signs its fat pings
	Created time.Time
	URL     string // its Host with the public URL's scheme and port; only a Cloud fills this in
}

// A HubStore keeps branded hubs.
type HubStore interface {
	// AddHub adds a hub, unless one has its name or its host.
	AddHub(ctx context.Context, h Hub) (added bool, err error)
	// Hubs returns all hubs by name.
	Hubs(ctx context.Context) ([]Hub, error)
	// Hub returns the hub at a host, which has no Name if there is none.
	Hub(ctx context.Context, host string) (Hub, error)
	RemoveHub(ctx context.Context, name string) (found bool, err error)
}

// AddHub stores a hub with a new secret, and returns it as stored. A running Cloud serves it within a second.
func AddHub(ctx context.Context, store HubStore, h Hub) (Hub, error) {
	if !plainName(h.Name) {
		return h, fmt.Errorf("a hub's name is up to 64 letters, digits and the marks _ . @ -, which %q is not", h.Name)
	}
	host, err := CanonicalHost(&url.URL{Host: strings.TrimSuffix(strings.TrimSpace(h.Host), ".")})
	if _, notAddr := netip.ParseAddr(host); err != nil || notAddr == nil || strings.ContainsAny(h.Host, ":/") {
		return h, fmt.Errorf("--host must be a host name alone, such as hub.example.com, which %q is not", h.Host)
	}
	if len(h.Topics) == 0 {
		return h, errors.New("--topics is missing; give the start of the URLs of the hub's feeds")
	}
	topics := make([]string, len(h.Topics))
	for i, prefix := range h.Topics {
		// A canonical URL has a slash after its host, so no longer host name can share the prefix.
		if topics[i], err = ParseURL(prefix); err != nil {
			return h, fmt.Errorf("--topics: %q %w", prefix, err)
		}
	}
	h.Host, h.Topics, h.Secret = host, topics, "rsh_"+rand.Text()
	added, err := store.AddHub(ctx, h)
	if err == nil && !added {
		err = fmt.Errorf("there is already a hub named %s, or one at %s; `rsscloud hub list` shows them", h.Name, h.Host)
	}
	return h, err
}

// Covers reports whether a canonical URL is among the hub's topics. A prefix that ends in a letter or a digit ends a
// segment, so /ann does not cover /anna. A nil Hub is the cloud itself, and covers all.
func (h *Hub) Covers(url string) bool {
	return h == nil || slices.ContainsFunc(h.Topics, func(prefix string) bool {
		rest, ok := strings.CutPrefix(url, prefix)
		if !ok || rest == "" {
			return ok
		}
		last := rune(prefix[len(prefix)-1])
		return !unicode.IsLetter(last) && !unicode.IsDigit(last) || strings.ContainsRune("/?&", rune(rest[0]))
	})
}

// Admits refuses URLs that are valid and not among the hub's topics.
func (h *Hub) Admits(urls ...string) error {
	for _, raw := range urls {
		if h == nil {
			break
		}
		if url, err := ParseURL(raw); err == nil && !h.Covers(url) {
			return Errorf(Forbidden, "the hub %s serves only the feeds under %s", h.Name, strings.Join(h.Topics, " and "))
		}
	}
	return nil
}

// HubAt returns the hub that answers for a Host header or a TLS server name, or nil.
func (c *Cloud) HubAt(host string) *Hub {
	hubs := c.hubs.Load()
	if hubs == nil {
		return nil
	}
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return (*hubs)[strings.TrimSuffix(strings.ToLower(host), ".")]
}

// Hubs returns the hubs by name. One at the public URL's own host has no URL, and is not served: it would take the
// place of the console and the admin pages.
func (c *Cloud) Hubs(ctx context.Context) ([]Hub, error) {
	hubs, err := c.hubsWithURLs(ctx)
	return hubs, c.orStoreFailed(err)
}

func (c *Cloud) hubsWithURLs(ctx context.Context) ([]Hub, error) {
	hubs, err := c.store.Hubs(ctx)
	for i, h := range hubs {
		if public, err := url.Parse(c.own.hosted); err == nil && public.Hostname() != h.Host {
			hubs[i].URL = public.Scheme + "://" + strings.TrimSuffix(h.Host+":"+public.Port(), ":")
		}
	}
	return hubs, err
}

func (c *Cloud) readHubs(ctx context.Context) (time.Time, error) {
	hubs, err := c.hubsWithURLs(ctx)
	switch {
	case err != nil:
		return time.Time{}, err
	case len(hubs) == 0:
		c.hubs.Store(nil)
	default:
		byHost := make(map[string]*Hub, len(hubs))
		for _, h := range hubs {
			if h.URL != "" {
				byHost[h.Host] = &h
			}
		}
		c.hubs.Store(&byHost)
	}
	return c.Now().Add(hubsPause), nil
}

// offersOwnHub reports whether a feed names one of the branded hubs. Its publisher then pings this cloud already.
func (c *Cloud) offersOwnHub(offers []Upstream) bool {
	return slices.ContainsFunc(offers, func(u Upstream) bool { return c.HubAt(hostOf(u.URL)) != nil })
}

// HubChanges is RecentChanges for a hub's topics.
func (c *Cloud) HubChanges(ctx context.Context, h *Hub, limit int) (events []Event, cursor int64, err error) {
	events, cursor, err = c.RecentChanges(ctx, MaxBatch)
	events = slices.DeleteFunc(events, func(e Event) bool { return !h.Covers(e.URL) })
	return events[:min(limit, len(events))], cursor, err
}
