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
	defaultTimeout, maxTimeout = "30", 300 // seconds
	// A reply takes no more events once it has this many bytes, or has searched the log for this long.
	maxReply  = 1 << 20
	maxSearch = 5 * time.Second
	// fewPolls may wait inside net/http, which costs more memory and lets their connections be used again.
	fewPolls = 256
	linger   = 500 * time.Millisecond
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
		s.link.attach(w, call.Request)
		s.answer(reply)
		return nil
	}
	few := h.Open() <= fewPolls
	if few {
		s.link.attach(w, call.Request)
	}
	s.run(!few && s.link.detach(w, call.Request), func() { s.awaitNews(reply, deadline) })
	return nil
}

// awaitNews answers a poll that had none. After a fault, the reply before it is still true, and the next poll is told.
func (s *stream) awaitNews(reply *parcel, deadline time.Time) {
	for {
		_, err := s.link.wait(deadline)
		if err != nil && !errors.Is(err, errStopping) {
			return
		}
		next, news, readErr := s.pollReply()
		if readErr == nil {
			reply = next
		}
		if news || err != nil || readErr != nil || !time.Now().Before(deadline) {
			s.answer(reply)
			return
		}
	}
}

// answer sends a poll's reply. A client that has left still has its cursor, so a failure needs no care.
func (s *stream) answer(reply *parcel) {
	if s.link.conn == nil {
		s.link.writer.Header().Set("Content-Length", strconv.Itoa(reply.size))
		_ = reply.send(&s.link)
		return
	}
	err := reply.after(fmt.Appendf(s.link.head, "Content-Length: %d\r\n\r\n", reply.size)).send(&s.link)
	// Closing costs as much as writing, and others are still waiting for their replies. The client usually closes first.
	for deadline := time.Now().Add(linger); err == nil && time.Now().Before(deadline); {
		_, err = s.link.wait(deadline)
	}
}

// pollReply reads on, and reports whether the client has anything to learn.
func (s *stream) pollReply() (reply *parcel, news bool, err error) {
	b, err := s.gather()
	if err != nil {
		return nil, false, err
	}
	reply = &parcel{last: make([]byte, 0, 192)}
	reply.text(`{"events":[`)
	for i, e := range b.Events {
		if reply.size > maxReply {
			b.Cursor, b.More = b.Events[i-1].ID, true
			break
		}
		start, end, err := s.json(e)
		if err != nil {
			return nil, false, err
		}
		if i > 0 {
			reply.text(",")
		}
		reply.add(start, end)
	}
	fmt.Fprintf(reply, `],"next":"%d","missed":%t`, b.Cursor, b.Missed)
	if b.More {
		reply.text(`,"more":true`)
	}
	reply.text("}\n")
	return reply, len(b.Events) > 0 || b.Missed || b.More, nil
}

// gather joins batches into one reply's worth.
func (s *stream) gather() (eventlog.Batch, error) {
	all, err := s.follower.Read(s.life)
	for start := time.Now(); err == nil && all.More && len(all.Events) < eventlog.MaxBatch && time.Since(start) < maxSearch; {
		var b eventlog.Batch
		b, err = s.follower.Read(s.life)
		all = eventlog.Batch{Events: append(all.Events, b.Events...), Cursor: b.Cursor, Missed: all.Missed || b.Missed, More: b.More}
	}
	if len(all.Events) > eventlog.MaxBatch {
		all.Events, all.Cursor, all.More = all.Events[:eventlog.MaxBatch], all.Events[eventlog.MaxBatch-1].ID, true
	}
	return all, err
}
