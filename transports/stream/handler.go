// Package stream serves the event log to readers that the cloud can't call: by long polling, Server-Sent Events,
// WebSocket, bare URLs, Six Apart's Atom stream and a feed of changes. It also serves the lists that they follow.
package stream

import (
	"context"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/console"
	"rsscloud/cloud/content"
	"rsscloud/cloud/eventlog"
	"rsscloud/internal/memo"
)

const (
	maxForEachNetwork  = 200
	encodingCacheBytes = 8 << 20 // bounds the memory for events that are ready to send

	// Proxies and NATs commonly drop a connection after 30 or 60 silent seconds.
	defaultKeepAliveInterval = 25 * time.Second
)

// Core holds the services of the cloud that this package calls.
type Core struct {
	Events   *eventlog.Log
	Contents *content.Cache
	Reports  *console.Reports
	Now      func() time.Time
}

// A Handler serves the streams. It must be closed before its cloud is.
type Handler struct {
	core              Core
	publicURL         string
	limit             int
	keepAliveInterval time.Duration
	encodings         *memo.Memo[encodingKey, encoding]

	runCtx    context.Context // ends when the handler is closed
	cancelRun context.CancelFunc
	running   sync.WaitGroup
	count     atomic.Int64 // is len(open), and can be read without the lock
	longLists atomic.Int64 // counts the long lists that are being downloaded

	mu        sync.Mutex
	open      map[*stream]struct{}
	byNetwork map[netip.Prefix]int
}

// NewHandler returns the streams of a cloud, which is at publicURL. It holds up to limit of them open.
func NewHandler(core Core, publicURL string, limit int) *Handler {
	h := &Handler{
		core:              core,
		publicURL:         publicURL,
		limit:             limit,
		keepAliveInterval: defaultKeepAliveInterval,
		encodings:         memo.New[encodingKey, encoding](encodingCacheBytes),
		open:              map[*stream]struct{}{},
		byNetwork:         map[netip.Prefix]int{},
	}
	h.runCtx, h.cancelRun = context.WithCancel(context.Background())
	return h
}

// Open is the number of streams and long polls that are open.
func (h *Handler) Open() int { return int(h.count.Load()) }

// Close ends every stream, and waits for that. Long polls are answered with their cursors.
func (h *Handler) Close() {
	h.mu.Lock()
	h.cancelRun()
	for s := range h.open {
		s.conn.shutDown()
	}
	h.mu.Unlock()
	h.running.Wait()
}

var errStopping = &cloud.Error{Code: cloud.Busy, Message: "the cloud is stopping", RetryAfter: 5 * time.Second}

// checkRunning returns errStopping once the handler is closed. Streams call it to cut a long batch short.
func (h *Handler) checkRunning() error {
	if h.runCtx.Err() != nil {
		return errStopping
	}
	return nil
}

// follow opens a stream, which must be closed.
func (h *Handler) follow(r *http.Request, q eventlog.Query) (*stream, error) {
	s := &stream{Handler: h, network: q.Caller.Network(), entries: q.Entries}
	if err := h.enter(s, q.Caller); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	unregister := context.AfterFunc(h.runCtx, cancel)
	defer unregister()
	q.Wake = s.conn.wake
	follower, err := h.core.Events.Follow(ctx, q)
	if err != nil {
		h.leave(s)
		return nil, err
	}
	s.follower = follower
	return s, nil
}

// enter counts a stream as open, unless that would pass a limit.
func (h *Handler) enter(s *stream, caller cloud.Caller) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.checkRunning(); err != nil {
		return err
	}
	if refusal := h.checkLimits(s.network, caller); refusal != nil {
		refusal.RetryAfter = 30 * time.Second
		return refusal
	}
	h.open[s] = struct{}{}
	h.byNetwork[s.network]++
	h.count.Add(1)
	h.running.Add(1)
	return nil
}

// checkLimits returns a refusal if a caller may not open another stream. It is called with mu held.
func (h *Handler) checkLimits(network netip.Prefix, caller cloud.Caller) *cloud.Error {
	if !caller.Unlimited && h.byNetwork[network] >= maxForEachNetwork {
		refusal := cloud.Errorf(cloud.Limited, "%s is at the limit of %d open streams; one stream can follow many feeds, "+
			"and the operator can lift the limit with --unlimited", network, maxForEachNetwork)
		if caller.Proxied {
			refusal.Message += ", or, if that is a proxy, name it with --trusted-proxy"
		}
		return refusal
	}
	if len(h.open) >= h.limit {
		return cloud.Errorf(cloud.Busy, "the cloud is at its limit of %d open streams, which rises with its limit of open files (ulimit -n)", h.limit)
	}
	return nil
}

func (h *Handler) leave(s *stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.open, s)
	h.byNetwork[s.network]--
	if h.byNetwork[s.network] == 0 {
		delete(h.byNetwork, s.network)
	}
	h.count.Add(-1)
	h.running.Done()
}
