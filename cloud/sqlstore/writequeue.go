package sqlstore

import (
	"database/sql"
	"errors"
	"sync"
)

var errClosed = errors.New("the store is closed")

// A write is one caller's part of a transaction.
type write struct {
	steps func(tx *session) error
	// In a cluster, shared writes may run at the same time as each other unless they have a key in common.
	shared bool
	keys   []string
	result chan error
}

// A writeQueue hands the waiting writes to the writers.
type writeQueue struct {
	mu      sync.RWMutex // A sender on waiting holds it for reading, so that the channel is not closed meanwhile.
	closed  bool
	waiting chan *write
	writers sync.WaitGroup
}

// startWriters returns a queue that has one writer for each connection that db allows.
func startWriters(db *sql.DB, d *Dialect) *writeQueue {
	q := &writeQueue{waiting: make(chan *write, 1024)}
	for range db.Stats().MaxOpenConnections {
		q.writers.Go(newWriter(db, d, q.waiting).run)
	}
	return q
}

// submit queues a write, and waits until it has committed or failed.
func (q *writeQueue) submit(w *write) error {
	w.result = make(chan error, 1)
	q.mu.RLock()
	if q.closed {
		q.mu.RUnlock()
		return errClosed
	}
	q.waiting <- w
	q.mu.RUnlock()
	return <-w.result
}

// close refuses further writes, and waits for those that are queued.
func (q *writeQueue) close() {
	q.mu.Lock()
	q.closed = true
	close(q.waiting)
	q.mu.Unlock()
	q.writers.Wait()
}
