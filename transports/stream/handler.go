// Package stream serves the event log to readers that the cloud can't call: by long polling, Server-Sent Events,
// WebSocket, bare URLs, Six Apart's Atom stream and a feed of changes. It also serves the lists that they follow.
package stream

import (
	"context"
	"errors"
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
	maxForEachNetwork = 200
	encodedBytes      = 8 << 20 // of memory for events that are ready to send
)

// Core holds the services of the cloud that this package calls.
type Core struct {
	Log      *eventlog.Log
	Contents *content.Cache
	Reports  *console.Reports
	Now      func() time.Time
}

// A Handler serves the streams. It must be closed before its cloud is.
type Handler struct {
	core      Core
	publicURL string
	limit     int
	keepAlive time.Duration
	encodings *memo.Memo[encodingKey, encoding]

	life      context.Context
	stop      context.CancelFunc
	running   sync.WaitGroup
	count     atomic.Int64 // of open
	longLists atomic.Int64 // that are being downloaded

	mu        sync.Mutex
	open      map[*stream]struct{}
	byNetwork map[netip.Prefix]int
}

// NewHandler returns the streams of a cloud, which is at publicURL. It holds up to limit of them open.
func NewHandler(core Core, publicURL string, limit int) *Handler {
	h := &Handler{
		core: core, publicURL: publicURL, limit: limit, encodings: memo.New[encodingKey, encoding](encodedBytes),
		open: map[*stream]struct{}{}, byNetwork: map[netip.Prefix]int{},
		keepAlive: 25 * time.Second, // proxies and NATs commonly drop a connection after 30 or 60 silent seconds
	}
	h.life, h.stop = context.WithCancel(context.Background())
	return h
}

// Open is the number of streams and long polls that are open.
func (h *Handler) Open() int { return int(h.count.Load()) }

// Close ends every stream, and waits for that. Long polls are answered with their cursors.
func (h *Handler) Close() {
	h.mu.Lock()
	h.stop()
	for s := range h.open {
		s.link.hangUp()
	}
	h.mu.Unlock()
	h.running.Wait()
}

// A stream is one client's place in the log, and its connection.
type stream struct {
	*Handler
	network  netip.Prefix
	entries  bool
	follower *eventlog.Follower
	link     link
}

var errStopping = &cloud.Error{Code: cloud.Busy, Message: "the cloud is stopping", RetryAfter: 5 * time.Second}

// stopping lets a long batch be cut short.
func (h *Handler) stopping() error {
	if h.life.Err() != nil {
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
	defer context.AfterFunc(h.life, cancel)()
	q.Wake = s.link.wake
	var err error
	if s.follower, err = h.core.Log.Follow(ctx, q); err != nil {
		h.leave(s)
		return nil, err
	}
	return s, nil
}

func (h *Handler) enter(s *stream, caller cloud.Caller) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var refusal *cloud.Error
	switch {
	case h.life.Err() != nil:
		return errStopping
	case !caller.Unlimited && h.byNetwork[s.network] >= maxForEachNetwork:
		refusal = cloud.Errorf(cloud.Limited, "%s is at the limit of %d open streams; one stream can follow many feeds, "+
			"and the operator can lift the limit with --unlimited", s.network, maxForEachNetwork)
		if caller.Proxied {
			refusal.Message += ", or, if that is a proxy, name it with --trusted-proxy"
		}
	case len(h.open) >= h.limit:
		refusal = cloud.Errorf(cloud.Busy, "the cloud is at its limit of %d open streams, which rises with its limit of open files (ulimit -n)", h.limit)
	default:
		h.open[s] = struct{}{}
		h.byNetwork[s.network]++
		h.count.Add(1)
		h.running.Add(1)
		return nil
	}
	refusal.RetryAfter = 30 * time.Second
	return refusal
}

func (h *Handler) leave(s *stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.open, s)
	if h.byNetwork[s.network]--; h.byNetwork[s.network] == 0 {
		delete(h.byNetwork, s.network)
	}
	h.count.Add(-1)
	h.running.Done()
}

func (s *stream) close() {
	s.follower.Close()
	s.link.close()
	s.leave(s)
}

// A format is how one endless route writes the log.
type format interface {
	// send is given every batch, the empty ones too.
	send(eventlog.Batch) error
	// keepAlive is called at intervals, after send.
	keepAlive(eventlog.Batch) error
	// hear is given the first byte of whatever the client says.
	hear(first byte) error
	// end says goodbye, if the format can.
	end(cause error)
}

// unanswered is the part of a format whose clients have nothing to say.
type unanswered struct{}

func (unanswered) hear(byte) error { return errors.New("the client spoke out of turn") }
func (unanswered) end(error)       {}

// serve answers a call with a stream that never ends.
func (h *Handler) serve(w http.ResponseWriter, r *http.Request, q eventlog.Query, contentType string, run func(*stream)) error {
	s, err := h.follow(r, q)
	if err != nil {
		return err
	}
	setHeader(w.Header(), contentType)
	if r.Method == http.MethodHead {
		s.close()
		return nil
	}
	detached := s.link.detach(w, r)
	s.run(detached, func() {
		if s.link.begin() == nil {
			run(s)
		}
	})
	return nil
}

// run does a stream's work and closes it. One that has been detached gets a new goroutine, with a small stack.
func (s *stream) run(detached bool, work func()) {
	whole := func() {
		defer s.close()
		work()
	}
	if detached {
		go whole()
	} else {
		whole()
	}
}

func setHeader(h http.Header, contentType string) {
	h.Set("Content-Type", contentType)
	h.Set("X-Content-Type-Options", "nosniff")
	// Proxies must pass each event on at once: neither compressed, nor gathered in nginx's buffers.
	h.Set("Cache-Control", "no-store, no-transform")
	h.Set("X-Accel-Buffering", "no")
}

// pump sends the log in a format until either side ends. While a write blocks, the follower merely falls behind.
func (s *stream) pump(f format, keepAlive time.Duration) {
	var err error
	for due := time.Now().Add(keepAlive); err == nil; {
		var b eventlog.Batch
		if b, err = s.follower.Read(s.life); err == nil {
			err = f.send(b)
		}
		if now := time.Now(); err == nil && !now.Before(due) {
			due, err = now.Add(keepAlive), f.keepAlive(b)
		}
		if err != nil {
			break
		}
		if b.More {
			s.link.wake()
		}
		var said []byte
		if said, err = s.link.wait(due); len(said) > 0 {
			err = f.hear(said[0])
		}
	}
	f.end(err)
}
