package stream

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	"rsscloud/discovery/entry"
	"rsscloud/transports/internal/inbound"
)

const (
	// maxBacklog is Six Apart's: while more than this waits for a client, its entries are dropped and counted.
	maxBacklog = 256 << 10
	// backlogPatience is how long in all a client may keep a full backlog waiting before it next catches up. Without
	// it, one large change would overflow the backlog of the fastest client.
	backlogPatience = 2 * time.Second
	// tickLag keeps a tick behind the changes that are dated and not yet committed, so that it is safe as a cursor.
	tickLag = 500 * time.Millisecond
	// lastSecond is the end of the year 9999. A since beyond it is in milliseconds, or wrong.
	lastSecond = 253402300799
)

// Atom serves Six Apart's stream: an endless document with one Atom feed for each new entry.
func (h *Handler) Atom(w http.ResponseWriter, call inbound.Call) error {
	q, form, err := readQuery(call)
	if err != nil {
		return err
	}
	since, err := readNumber("since", cmp.Or(form.Get("since"), "0"), "a time in Unix seconds")
	if err != nil || since > lastSecond {
		return cmp.Or(err, error(cloud.Errorf(cloud.Invalid, "since must be a time in Unix seconds, and %d is too large", since)))
	}
	if q.Entries = true; since > 0 {
		q.SinceTime = time.Unix(since, 0)
	}
	w.Header().Set("Content-Security-Policy", "sandbox") // the entries are strangers' markup
	return h.serve(w, call.Request, q, inbound.XML, func(s *stream) {
		a := &atomStream{stream: s, replaying: since > 0, patience: backlogPatience}
		fmt.Fprintf(&a.backlog, "<?xml version='1.0' encoding='utf-8' ?>\n<atomStream><!-- since=%d -->\n", since)
		s.pump(a, time.Second)
	})
}

// encodeAtom returns a feed for each entry, oldest first.
func encodeAtom(feed entry.Feed) (feeds [][]byte) {
	for _, e := range slices.Backward(feed.Entries) {
		feeds = append(feeds, append(entry.AppendAtom(nil, feed, e), '\n'))
	}
	return feeds
}

// An atomStream writes in the background, so that it can go on counting while its client does not read.
type atomStream struct {
	*stream
	unanswered
	backlog, spare parcel
	writing        chan error // nil unless spare is being written
	replaying      bool       // the client asked for the past, and gets all of it at its own pace
	patience       time.Duration
	missed         int
	ticked         int64
}

func (a *atomStream) send(b eventlog.Batch) error {
	if b.Missed {
		a.missed++ // at least
	}
	for _, e := range b.Events {
		enc, err := a.encode(e, asAtom)
		if err := cmp.Or(err, a.stopping()); err != nil {
			return err
		}
		if a.tick(e.At); enc.lost {
			a.missed++
		}
		for _, feed := range enc.parts {
			if err := a.add(feed); err != nil {
				return err
			}
		}
	}
	if !b.More && a.ticked == 0 {
		a.tick(a.core.Now().Add(-tickLag))
	}
	if written := a.writing == nil || len(a.writing) > 0; written && !b.More && a.backlog.size <= maxBacklog {
		a.replaying, a.patience = false, backlogPatience
	}
	return a.flush(0)
}

func (a *atomStream) add(feed []byte) error {
	if a.backlog.size > maxBacklog {
		wait, start := a.patience, time.Now()
		if a.replaying {
			wait = 2 * stallLimit
		}
		if err := a.flush(wait); err != nil {
			return err
		}
		a.patience = max(0, a.patience-time.Since(start))
	}
	if a.backlog.size > maxBacklog {
		a.missed++
		return nil
	}
	a.apologise()
	a.backlog.add(feed)
	return nil
}

func (a *atomStream) apologise() {
	if a.missed > 0 {
		fmt.Fprintf(&a.backlog, "<sorryTooSlow youMissed=\"%d\" />\n", a.missed)
		a.missed = 0
	}
}

func (a *atomStream) tick(at time.Time) {
	if at.Unix() <= a.ticked {
		return
	}
	// A loss is told before the time moves past it, or a client that resumes from that time would never learn of it.
	if a.missed > 0 && a.backlog.size > maxBacklog {
		return
	}
	a.apologise()
	a.ticked = at.Unix()
	fmt.Fprintf(&a.backlog, "<time>%d</time>\n", a.ticked)
}

func (a *atomStream) keepAlive(b eventlog.Batch) error {
	if !b.More {
		a.tick(a.core.Now().Add(-tickLag))
	}
	return a.flush(0)
}

// flush starts writing the backlog, if the write before it ends within wait.
func (a *atomStream) flush(wait time.Duration) error {
	if a.writing != nil {
		if wait == 0 && len(a.writing) == 0 {
			return nil
		}
		timer := time.NewTimer(cmp.Or(wait, stallLimit))
		defer timer.Stop()
		select {
		case err := <-a.writing:
			if a.writing = nil; err != nil {
				return err
			}
		case <-timer.C:
			return nil
		}
	}
	if a.backlog.size == 0 {
		a.backlog, a.spare = parcel{}, parcel{}
		return nil
	}
	out, done := a.backlog, make(chan error, 1)
	a.spare.reset()
	a.backlog, a.spare, a.writing = a.spare, out, done
	go func() {
		done <- out.send(&a.link)
		a.link.wake()
	}()
	return nil
}

func (a *atomStream) end(error) {
	if a.writing != nil {
		a.link.hangUp()
		<-a.writing
	}
}
