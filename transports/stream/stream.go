package stream

import (
	"errors"
	"net/http"
	"net/netip"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
)

// A stream is one client's place in the log, and its connection.
type stream struct {
	*Handler
	network  netip.Prefix
	entries  bool // the client wants each event's entries
	follower *eventlog.Follower
	conn     connection
}

func (s *stream) close() {
	s.follower.Close()
	s.conn.close()
	s.leave(s)
}

// A format is how one endless route writes the log.
type format interface {
	// send is given every batch, the empty ones too.
	send(eventlog.Batch) error
	// keepAlive is called at intervals, after send.
	keepAlive(eventlog.Batch) error
	// receive is called when the client sends something, with the first byte of it.
	receive(first byte) error
	// end is called last. It tells the client why the stream ends, if the format has a way to.
	end(cause error)
}

// sendOnly is embedded in the formats whose clients never send anything after their request.
type sendOnly struct{}

func (sendOnly) receive(byte) error { return errors.New("the client sent data on a one-way stream") }
func (sendOnly) end(error)          {}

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
	hijacked := s.conn.hijack(w, r)
	s.run(hijacked, func() {
		if err := s.conn.sendHead(); err != nil {
			return // the client has left
		}
		run(s)
	})
	return nil
}

func setHeader(h http.Header, contentType string) {
	h.Set("Content-Type", contentType)
	h.Set("X-Content-Type-Options", "nosniff")
	// Proxies must pass each event on at once: neither compressed, nor gathered in nginx's buffers.
	h.Set("Cache-Control", "no-store, no-transform")
	h.Set("X-Accel-Buffering", "no")
}

// run does a stream's work and then closes it. If the stream has taken its socket from net/http, the work moves to a
// new goroutine, whose stack is smaller than that of the request's.
func (s *stream) run(hijacked bool, work func()) {
	workAndClose := func() {
		defer s.close()
		work()
	}
	if hijacked {
		go workAndClose()
	} else {
		workAndClose()
	}
}

// sendLog sends the log in a format until either side ends the stream. While a write blocks, the follower only falls
// behind, and no other stream waits.
func (s *stream) sendLog(f format, keepAliveInterval time.Duration) {
	cause := s.sendUntilError(f, keepAliveInterval)
	f.end(cause)
}

func (s *stream) sendUntilError(f format, keepAliveInterval time.Duration) error {
	keepAliveDue := time.Now().Add(keepAliveInterval)
	for {
		b, err := s.follower.Read(s.runCtx)
		if err != nil {
			return err
		}
		if err := f.send(b); err != nil {
			return err
		}
		if now := time.Now(); !now.Before(keepAliveDue) {
			keepAliveDue = now.Add(keepAliveInterval)
			if err := f.keepAlive(b); err != nil {
				return err
			}
		}
		if b.More {
			s.conn.wake() // so that the wait below returns at once
		}
		received, err := s.conn.wait(keepAliveDue)
		if len(received) > 0 {
			err = f.receive(received[0])
		}
		if err != nil {
			return err
		}
	}
}

// writeBatch sends missedNotice if the batch follows a loss, and then each event as frame writes it.
func (s *stream) writeBatch(b eventlog.Batch, missedNotice string, frame func(*writeBuffer, cloud.Event) error) error {
	if len(b.Events) == 0 && !b.Missed {
		return nil
	}
	out := writeBuffers.Get().(*writeBuffer)
	defer out.release()
	if b.Missed {
		out.addString(missedNotice)
	}
	for _, e := range b.Events {
		if out.size >= writeSize {
			if err := out.send(&s.conn); err != nil {
				return err
			}
			if err := s.checkRunning(); err != nil {
				return err
			}
			out.reset()
		}
		if err := frame(out, e); err != nil {
			return err
		}
	}
	return out.send(&s.conn)
}
