package sqlstore

import (
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"
)

// maxTransaction is the work after which a transaction takes no more, so that the first in it do not wait long.
const maxTransaction = 5 * time.Millisecond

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

func (w *writer) start(conn *sql.Conn, begin string) {
	w.conn, w.tx, w.begin = conn, &session{db: conn}, begin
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
	var batch []*write
	for first := range w.writes {
		batch = append(batch[:0], first)
		err := w.transaction(func() error {
			for start := time.Now(); ; {
				if err := batch[len(batch)-1].steps(w.tx); err != nil || len(w.writes) == 0 || time.Since(start) > maxTransaction {
					return err
				}
				batch = append(batch, <-w.writes)
			}
		})
		for _, each := range batch {
			if err != nil && len(batch) > 1 {
				// One write's fault, or its size on a nearly full disk, is not the others'.
				each.result <- w.transaction(func() error { return each.steps(w.tx) })
			} else {
				each.result <- err
			}
		}
		clear(batch)
	}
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
