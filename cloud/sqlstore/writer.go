package sqlstore

import (
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// maxTransaction is the work after which a transaction takes no more, so that the first in it do not wait long.
	maxTransaction = 5 * time.Millisecond
	linger         = time.Millisecond
	maxCompany     = 24
)

var errClosed = errors.New("the store is closed")

// A writer runs writes one after another, and commits all that are waiting together, so that they share one sync.
type writer struct {
	conn  *sql.Conn
	tx    *session
	begin string

	mu     sync.RWMutex // held to send on writes
	closed bool
	writes chan *write
	done   chan struct{}
}

type write struct {
	steps  func(tx *session) error
	result chan error
}

func (w *writer) start(conn *sql.Conn, d Dialect) {
	w.conn, w.tx, w.begin = conn, &session{db: conn, spell: d.Spell}, d.Begin
	w.writes, w.done = make(chan *write, 1024), make(chan struct{})
	go w.run()
}

// write returns once steps have been committed. They are run again if another write spoils their transaction, so
// they must set their results afresh each time.
func (w *writer) write(steps func(tx *session) error) error {
	next := &write{steps: steps, result: make(chan error, 1)}
	w.mu.RLock()
	if w.closed {
		w.mu.RUnlock()
		return errClosed
	}
	w.writes <- next
	w.mu.RUnlock()
	return <-next.result
}

func (w *writer) run() {
	defer close(w.done)
	var waiting []*write
	timer := time.NewTimer(linger)
	for company := 1; ; {
		if len(waiting) == 0 {
			first, ok := <-w.writes
			if !ok {
				return
			}
			waiting = w.gather(append(waiting, first), company, timer)
			company = min(len(waiting), maxCompany)
		}
		waiting = slices.Delete(waiting, 0, w.commit(waiting))
	}
}

// gather adds the writes that are on their way. A commit costs as much as ten writes, and on one core little else
// runs during it, so writes do not pile up by themselves. It waits briefly for as much company as the last commit
// had; a write that comes alone is not kept waiting.
func (w *writer) gather(waiting []*write, company int, timer *time.Timer) []*write {
	timer.Reset(linger)
	defer timer.Stop()
	for late := false; !late && len(waiting) < company; {
		select {
		case next, ok := <-w.writes:
			if late = !ok; ok {
				waiting = append(waiting, next)
			}
		case <-timer.C:
			late = true
		}
	}
	runtime.Gosched()
	for range len(w.writes) {
		waiting = append(waiting, <-w.writes)
	}
	return waiting
}

// commit runs as many of the writes as fit in one transaction, and returns their number.
func (w *writer) commit(waiting []*write) (n int) {
	err := w.transaction(func() (err error) {
		for start := time.Now(); err == nil && n < len(waiting) && (n == 0 || time.Since(start) < maxTransaction); n++ {
			err = waiting[n].steps(w.tx)
		}
		return err
	})
	n = max(n, 1)
	for _, each := range waiting[:n] {
		if err != nil && n > 1 {
			// One write's fault, or its size on a nearly full disk, is not the others'.
			each.result <- w.transaction(func() error { return each.steps(w.tx) })
		} else {
			each.result <- err
		}
	}
	return n
}

func (w *writer) transaction(steps func() error) error {
	if err := w.tx.exec(w.begin); err != nil {
		return fmt.Errorf("begin: %w", err)
	}
	err := steps()
	if err == nil {
		err = w.tx.exec("COMMIT")
	}
	if err != nil {
		_ = w.tx.exec("ROLLBACK") // fails where the fault has already rolled it back
	}
	return err
}

// Close waits for the writes under way.
func (s *Store) Close() {
	s.mu.Lock()
	s.closed = true
	close(s.writes)
	s.mu.Unlock()
	<-s.done
	s.tx.close()
	s.read.close()
	s.conn.Close()
}
