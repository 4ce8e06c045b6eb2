package hosting

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/work"
)

// rereadPause is how often the store is asked for the hubs, which a command or another node may have changed.
const rereadPause = 500 * time.Millisecond

// HubStore keeps branded hubs.
type HubStore interface {
	// AddHub adds a hub, unless one has its name or its host.
	AddHub(ctx context.Context, h cloud.Hub) (added bool, err error)
	// Hubs returns all hubs, in the order of their names.
	Hubs(ctx context.Context) ([]cloud.Hub, error)
	// Hub returns the hub at a host, which has no Name if there is none.
	Hub(ctx context.Context, host string) (cloud.Hub, error)
	RemoveHub(ctx context.Context, name string) (found bool, err error)
}

// AddHub stores a hub with a new secret, and returns it as it was stored. A running cloud serves it within a second.
func AddHub(ctx context.Context, store HubStore, h cloud.Hub) (cloud.Hub, error) {
	if !cloud.IsPlainName(h.Name) {
		return h, fmt.Errorf("a hub's name is up to 64 letters, digits and the marks _ . @ -, which %q is not", h.Name)
	}
	host, err := cloud.CanonicalHost(&url.URL{Host: strings.TrimSuffix(strings.TrimSpace(h.Host), ".")})
	_, notAnAddress := netip.ParseAddr(host)
	if err != nil || notAnAddress == nil || strings.ContainsAny(h.Host, ":/") {
		return h, fmt.Errorf("--host must be a host name alone, such as hub.example.com, which %q is not", h.Host)
	}
	if len(h.Topics) == 0 {
		return h, errors.New("--topics is missing; give the start of the URLs of the hub's feeds")
	}
	topics := make([]string, len(h.Topics))
	for i, prefix := range h.Topics {
		// A canonical URL has a slash after its host, so no longer host name can share the prefix.
		topics[i], err = cloud.ParseURL(prefix)
		if err != nil {
			return h, fmt.Errorf("--topics: %q %w", prefix, err)
		}
	}
	h.Host, h.Topics = host, topics
	h.Secret = "rsh_" + rand.Text()
	added, err := store.AddHub(ctx, h)
	if err == nil && !added {
		err = fmt.Errorf("there is already a hub named %s, or one at %s; `rsscloud hub list` shows them", h.Name, h.Host)
	}
	return h, err
}

// Hubs holds the branded hubs in memory.
type Hubs struct {
	runner  *work.Runner
	store   HubStore
	baseURL string
	byHost  atomic.Pointer[map[string]*cloud.Hub] // nil if there are none
}

// NewHubs returns the Hubs of the cloud at a canonical public URL.
func NewHubs(runner *work.Runner, store HubStore, baseURL string) *Hubs {
	hs := &Hubs{runner: runner, store: store, baseURL: baseURL}
	_, _ = hs.reread(runner.Context()) // before the first call comes; the loop logs a fault that lasts
	runner.NewLoop(hs.reread)
	return hs
}

// At returns the hub that answers for a Host header or a TLS server name, or nil.
func (hs *Hubs) At(host string) *cloud.Hub {
	byHost := hs.byHost.Load()
	if byHost == nil {
		return nil
	}
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return (*byHost)[strings.TrimSuffix(strings.ToLower(host), ".")]
}

// List returns the hubs in the order of their names. A hub at the public URL's own host has no URL and is not served,
// because it would take the place of the console and the admin pages.
func (hs *Hubs) List(ctx context.Context) ([]cloud.Hub, error) {
	hubs, err := hs.read(ctx)
	return hubs, hs.runner.StoreError(err)
}

func (hs *Hubs) read(ctx context.Context) ([]cloud.Hub, error) {
	hubs, err := hs.store.Hubs(ctx)
	public, _ := url.Parse(hs.baseURL) // it is valid or empty
	for i, h := range hubs {
		if public.Hostname() != h.Host {
			hubs[i].URL = public.Scheme + "://" + strings.TrimSuffix(h.Host+":"+public.Port(), ":")
		}
	}
	return hubs, err
}

func (hs *Hubs) reread(ctx context.Context) (time.Time, error) {
	hubs, err := hs.read(ctx)
	if err != nil {
		return time.Time{}, err
	}
	byHost := make(map[string]*cloud.Hub, len(hubs))
	for _, h := range hubs {
		if h.URL != "" {
			byHost[h.Host] = &h
		}
	}
	if len(byHost) == 0 {
		hs.byHost.Store(nil)
	} else {
		hs.byHost.Store(&byHost)
	}
	return hs.runner.Now().Add(rereadPause), nil
}
