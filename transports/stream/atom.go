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
	// While more than maxBacklog bytes wait for a client, its entries are dropped and counted. Six Apart's stream
	// had the same limit.
	maxBacklog = 256 << 10
	// backlogGrace is how long in all a stream waits on a full backlog before it drops entries. It is renewed when
	// the client catches up. Without it, one large change would overflow the backlog of even the fastest client.
	backlogGrace = 2 * time.Second
	// tickLag is how far an idle stream's <time> is behind the clock. A change is dated before it is committed, so a
	// client that resumed from the present time could miss one.
	tickLag = 500 * time.Millisecond
	// lastSecond is the end of the year 9999. A larger value of since is in milliseconds, or is otherwise wrong.
	lastSecond = 253402300799
)

// Atom serves Six Apart's stream: an endless document with one Atom feed for each new entry.
func (h *Handler) Atom(w http.ResponseWriter, call inbound.Call) error {
	q, form, err := readQuery(call)
	if err != nil {
		return err
	}
	since, err := readNumber("since", cmp.Or(form.Get("since"), "0"), "a time in Unix seconds")
	if err != nil {
		return err
	}
	if since > lastSecond {
		return cloud.Errorf(cloud.Invalid, "since must be a time in Unix seconds, and %d is too large", since)
	}
	q.Entries = true
	if since > 0 {
		q.SinceTime = time.Unix(since, 0)
	}
	w.Header().Set("Content-Security-Policy", "sandbox") // the entries are strangers' markup
	return h.serve(w, call.Request, q, inbound.XML, func(s *stream) {
		a := &atomStream{stream: s, replaying: since > 0, graceLeft: backlogGrace}
		fmt.Fprintf(&a.backlog, "<?xml version='1.0' encoding='utf-8' ?>\n<atomStream><!-- since=%d -->\n", since)
		s.sendLog(a, time.Second)
	})
}

// encodeAtom returns a feed for each entry, oldest first.
func encodeAtom(feed entry.Feed) (feeds [][]byte) {
	for _, e := range slices.Backward(feed.Entries) {
		feeds = append(feeds, append(entry.AppendAtom(nil, feed, e), '\n'))
	}
	return feeds
}

// An atomStream is the format of /atom-stream.xml. It writes in the background, so that it can go on counting the
// entries that it drops while its client does not read.
type atomStream struct {
	*stream
	sendOnly
	backlog   writeBuffer   // waits to be written
	spare     writeBuffer   // is being written, or is ready to become the next backlog
	writing   chan error    // gets the result of writing spare; nil if no result is due
	replaying bool          // the client asked for the past, and gets all of it at its own pace
	graceLeft time.Duration // what remains of backlogGrace
	missed    int           // entries that were dropped and are not yet reported
	ticked    int64         // the last <time>, in Unix seconds
}

func (a *atomStream) send(b eventlog.Batch) error {
	if b.Missed {
		a.missed++ // the true number is unknown, but is at least one
	}
	for _, e := range b.Events {
		if err := a.addEvent(e); err != nil {
			return err
		}
	}
	if !b.More && a.ticked == 0 {
		a.tick(a.core.Now().Add(-tickLag))
	}
	written := a.writing == nil || len(a.writing) > 0
	caughtUp := written && !b.More && !a.backlogFull()
	if caughtUp {
		a.replaying = false
		a.graceLeft = backlogGrace
	}
	return a.flush(0)
}

func (a *atomStream) backlogFull() bool { return a.backlog.size > maxBacklog }

func (a *atomStream) addEvent(e cloud.Event) error {
	enc, err := a.encode(e, asAtom)
	if err != nil {
		return err
	}
	if err := a.checkRunning(); err != nil {
		return err
	}
	a.tick(e.At)
	if enc.lost {
		a.missed++
	}
	for _, feed := range enc.parts {
		if err := a.add(feed); err != nil {
			return err
		}
	}
	return nil
}

// add appends one entry's feed to the backlog. If the backlog is full and stays so, it counts the entry as missed.
func (a *atomStream) add(feed []byte) error {
	if a.backlogFull() {
		start := time.Now()
		wait := a.graceLeft
		if a.replaying {
			wait = 2 * stallTimeout
		}
		if err := a.flush(wait); err != nil {
			return err
		}
		a.graceLeft = max(0, a.graceLeft-time.Since(start))
	}
	if a.backlogFull() {
		a.missed++
		return nil
	}
	a.reportMissed()
	a.backlog.add(feed)
	return nil
}

func (a *atomStream) reportMissed() {
	if a.missed > 0 {
		fmt.Fprintf(&a.backlog, "<sorryTooSlow youMissed=\"%d\" />\n", a.missed)
		a.missed = 0
	}
}

// tick adds a <time> element, unless the client already has that second or a later one.
func (a *atomStream) tick(at time.Time) {
	if at.Unix() <= a.ticked {
		return
	}
	// A loss is reported before the time moves past it, or a client that resumes from that time would never learn of it.
	if a.missed > 0 && a.backlogFull() {
		return
	}
	a.reportMissed()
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
		timer := time.NewTimer(cmp.Or(wait, stallTimeout))
		defer timer.Stop()
		select {
		case err := <-a.writing:
			a.writing = nil
			if err != nil {
				return err
			}
		case <-timer.C:
			return nil
		}
	}
	if a.backlog.size == 0 {
		// An idle stream gives up its buffers' memory.
		a.backlog = writeBuffer{}
		a.spare = writeBuffer{}
		return nil
	}
	a.spare.reset()
	a.backlog, a.spare = a.spare, a.backlog
	out := a.spare
	done := make(chan error, 1)
	a.writing = done
	go func() {
		done <- out.send(&a.conn)
		a.conn.wake()
	}()
	return nil
}

func (a *atomStream) end(error) {
	if a.writing != nil {
		a.conn.shutDown()
		<-a.writing
	}
}
