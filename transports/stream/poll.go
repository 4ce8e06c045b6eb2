package stream

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"rsscloud/cloud/eventlog"
	"rsscloud/transports/internal/inbound"
)

const (
	defaultTimeout = "30" // seconds
	maxTimeout     = 300  // seconds
	// A reply takes no more events once it has this many bytes, or has searched the log for this long.
	maxReply  = 1 << 20
	maxSearch = 5 * time.Second
	// While no more than fewStreams are open, a poll waits inside net/http. That costs more memory than taking its
	// socket, but lets the client use the connection again.
	fewStreams = 256
	// linger is how long a poll whose socket was taken waits, after its reply, for the client to close it.
	linger = 500 * time.Millisecond
)

// Poll serves a long poll: the events after a cursor, at once or as soon as there is one.
func (h *Handler) Poll(w http.ResponseWriter, call inbound.Call) error {
	q, form, err := readCursorQuery(call)
	if err != nil {
		return err
	}
	seconds, err := readNumber("timeout", cmp.Or(form.Get("timeout"), defaultTimeout), "a whole number of seconds")
	if err != nil {
		return err
	}
	deadline := time.Now().Add(time.Duration(min(seconds, maxTimeout)) * time.Second)
	s, err := h.follow(call.Request, q)
	if err != nil {
		return err
	}
	reply, news, err := s.pollReply()
	if err != nil {
		s.close()
		return err
	}
	setHeader(w.Header(), inbound.JSON)
	if news || seconds == 0 || call.Request.Method == http.MethodHead {
		defer s.close()
		s.conn.useResponseWriter(w, call.Request)
		s.answer(reply)
		return nil
	}
	hijacked := false
	if h.Open() <= fewStreams {
		s.conn.useResponseWriter(w, call.Request)
	} else {
		hijacked = s.conn.hijack(w, call.Request)
	}
	s.run(hijacked, func() { s.awaitNews(reply, deadline) })
	return nil
}

// awaitNews answers a poll when there is news, at its deadline, or when the handler is closed. If the log can't be
// read, it sends the empty reply that it already has, which is still true, and the next poll gets the error.
func (s *stream) awaitNews(reply *writeBuffer, deadline time.Time) {
	for {
		_, err := s.conn.wait(deadline)
		stopping := errors.Is(err, errStopping)
		if err != nil && !stopping {
			return // the client has left
		}
		next, news, readErr := s.pollReply()
		if readErr == nil {
			reply = next
		}
		if news || stopping || readErr != nil || !time.Now().Before(deadline) {
			s.answer(reply)
			return
		}
	}
}

// answer sends a poll's reply. It ignores errors, because a client that gets no reply still has its cursor.
func (s *stream) answer(reply *writeBuffer) {
	if s.conn.socket == nil {
		s.conn.writer.Header().Set("Content-Length", strconv.Itoa(reply.size))
		_ = reply.send(&s.conn)
		return
	}
	head := fmt.Appendf(s.conn.head, "Content-Length: %d\r\n\r\n", reply.size)
	if err := reply.withHead(head).send(&s.conn); err != nil {
		return
	}
	// Closing a socket costs as much as writing to it, and other polls are still waiting for their replies. So the
	// stream waits a little, and the client usually closes first.
	deadline := time.Now().Add(linger)
	for time.Now().Before(deadline) {
		if _, err := s.conn.wait(deadline); err != nil {
			return
		}
	}
}

// pollReply reads the next events and encodes a reply. It reports whether that reply has any news for the client.
func (s *stream) pollReply() (reply *writeBuffer, news bool, err error) {
	b, err := s.readBatches()
	if err != nil {
		return nil, false, err
	}
	reply = &writeBuffer{last: make([]byte, 0, 192)}
	reply.addString(`{"events":[`)
	for i, e := range b.Events {
		if reply.size > maxReply {
			b.Cursor = b.Events[i-1].ID
			b.More = true
			break
		}
		start, end, err := s.eventJSON(e)
		if err != nil {
			return nil, false, err
		}
		if i > 0 {
			reply.addString(",")
		}
		reply.add(start, end)
	}
	fmt.Fprintf(reply, `],"next":"%d","missed":%t`, b.Cursor, b.Missed)
	if b.More {
		reply.addString(`,"more":true`)
	}
	reply.addString("}\n")
	news = len(b.Events) > 0 || b.Missed || b.More
	return reply, news, nil
}

// readBatches reads from the log until it has enough events for one reply, and returns them as one batch.
func (s *stream) readBatches() (eventlog.Batch, error) {
	all, err := s.follower.Read(s.runCtx)
	if err != nil {
		return eventlog.Batch{}, err
	}
	start := time.Now()
	for all.More && len(all.Events) < eventlog.MaxBatch && time.Since(start) < maxSearch {
		next, err := s.follower.Read(s.runCtx)
		if err != nil {
			return eventlog.Batch{}, err
		}
		all.Events = append(all.Events, next.Events...)
		all.Cursor = next.Cursor
		all.Missed = all.Missed || next.Missed
		all.More = next.More
	}
	if len(all.Events) > eventlog.MaxBatch {
		all.Events = all.Events[:eventlog.MaxBatch]
		all.Cursor = all.Events[eventlog.MaxBatch-1].ID
		all.More = true
	}
	return all, nil
}
