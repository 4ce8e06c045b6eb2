package sqlstore

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"rsscloud/cloud"
)

const (
	// maxTransaction is the work after which a transaction takes no more, so that the first in it do not wait long.
	maxTransaction = 5 * time.Millisecond
	linger         = time.Millisecond
	maxCompany     = 24
	maxKeys        = 100
)

var (
	errClosed    = errors.New("the store is closed")
	errUncertain = errors.New("the commit may or may not have happened")
)

// writers share the writes that are waiting.
type writers struct {
	mu      sync.RWMutex // held to send on writes
	closed  bool
	writes  chan *write
	running sync.WaitGroup
}

type write struct {
	steps func(tx *session) error
	// In a cluster, a write that is beside runs at the same time as others, unless they have a key in common.
	beside bool
	keys   []string
	result chan error
}

func (ws *writers) start(db *sql.DB, d *Dialect) {
	ws.writes = make(chan *write, 1024)
	for range db.Stats().MaxOpenConnections {
		w := &writer{db: db, dialect: d, writes: ws.writes}
		ws.running.Go(w.run)
	}
}

// write returns once steps have been committed. No other write, of any node, runs meanwhile. They are run again if
// another write spoils their transaction, so they must set their results afresh each time.
func (ws *writers) write(steps func(tx *session) error) error {
	return ws.submit(&write{steps: steps})
}

// writeRows is write for steps that the nodes of a cluster may run side by side. The keys name all that they read and
// rely on: a feed's URL stands for its row, subscriptions, fan-out and contents.
func (ws *writers) writeRows(keys []string, steps func(tx *session) error) error {
	return ws.submit(&write{steps: steps, beside: true, keys: keys})
}

// changeOne writes with one statement, and reports whether that changed a row.
func (s *Store) changeOne(query string, params ...any) (changed bool, err error) {
	err = s.write(func(tx *session) error {
		n, err := tx.change(query, params...)
		changed = n > 0
		return err
	})
	return changed, err
}

func (ws *writers) submit(next *write) error {
	next.result = make(chan error, 1)
	ws.mu.RLock()
	if ws.closed {
		ws.mu.RUnlock()
		return errClosed
	}
	ws.writes <- next
	ws.mu.RUnlock()
	return <-next.result
}

// Close waits for the writes under way.
func (s *Store) Close() {
	s.mu.Lock()
	s.closed = true
	close(s.writes)
	s.mu.Unlock()
	s.running.Wait()
	s.read.close()
}

// A writer runs writes one after another, and commits all that are waiting together, so that they share one sync.
type writer struct {
	db      *sql.DB
	dialect *Dialect
	writes  chan *write
	conn    *sql.Conn // nil until it is needed, as is tx
	tx      *session
}

func (w *writer) run() {
	defer w.disconnect()
	var waiting []*write
	timer := time.NewTimer(linger)
	for company := 1; ; {
		if len(waiting) == 0 {
			first, ok := <-w.writes
			if !ok {
				return
			}
			if waiting = append(waiting, first); w.dialect.Cluster == nil {
				waiting = w.linger(waiting, company, timer)
			}
			waiting = w.gather(waiting)
			company = min(len(waiting), maxCompany)
		}
		waiting = slices.Delete(waiting, 0, w.commit(waiting))
	}
}

// linger adds the writes that are on their way. A commit costs as much as ten writes, and where the database is in
// the process little else runs during it, so writes do not pile up by themselves. It waits briefly for as much company
// as the last commit had; a write that comes alone is not kept waiting.
func (w *writer) linger(waiting []*write, company int, timer *time.Timer) []*write {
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
	return waiting
}

// gather adds the writes that are waiting. In a cluster it leaves some to the other writers, and takes no more after a
// large one: each key stands for round trips, during which other nodes may be waiting for its lock.
func (w *writer) gather(waiting []*write) []*write {
	runtime.Gosched()
	for keys := len(waiting[0].keys); w.dialect.Cluster == nil || len(waiting) < maxCompany && keys < maxKeys; {
		select {
		case next, ok := <-w.writes:
			if !ok {
				return waiting
			}
			waiting, keys = append(waiting, next), keys+len(next.keys)
		default:
			return waiting
		}
	}
	return waiting
}

// commit runs as many of the writes as fit in one transaction, and returns their number.
func (w *writer) commit(waiting []*write) (n int) {
	shared := w.dialect.Cluster != nil
	err := w.transaction(waiting, func() (err error) {
		for start := time.Now(); err == nil && n < len(waiting) && (n == 0 || shared || time.Since(start) < maxTransaction); n++ {
			err = waiting[n].steps(w.tx)
		}
		return err
	})
	n = max(n, 1)
	// One write's fault, or its size on a nearly full disk, is not the others'. Nor is a deadlock or a broken connection.
	again := err != nil && !errors.Is(err, errUncertain) && (n > 1 || shared && !errors.Is(err, cloud.ErrOvertaken))
	for i, each := range waiting[:n] {
		if again {
			err = w.transaction(waiting[i:i+1], func() error { return each.steps(w.tx) })
		}
		each.result <- err
	}
	return n
}

func (w *writer) transaction(writes []*write, steps func() error) (err error) {
	ctx, claim := w.dialect.term()
	if w.conn == nil {
		if w.conn, err = w.db.Conn(ctx); err != nil {
			return fmt.Errorf("connect: %w", err)
		}
		w.tx = &session{db: w.conn, dialect: w.dialect}
	}
	cluster := w.dialect.Cluster
	w.tx.claim = claim
	if err = w.tx.exec(w.dialect.Begin); err == nil && cluster != nil {
		err = lock(w.tx, writes)
	}
	if err == nil {
		err = steps()
	}
	if err == nil {
		if err = w.tx.exec("COMMIT"); err != nil && cluster != nil {
			cluster.Abandon(claim) // the node may hold work that it will never hear of
			err = fmt.Errorf("%w: %w", errUncertain, err)
		}
	}
	// On SQLite a rollback fails where the fault has already rolled back.
	if err != nil && w.tx.exec("ROLLBACK") != nil && cluster != nil {
		_ = w.conn.Raw(func(any) error { return driver.ErrBadConn }) // keeps it out of the pool
		w.disconnect()
	}
	return err
}

func (w *writer) disconnect() {
	if w.conn != nil {
		w.tx.close()
		w.conn.Close()
		w.conn, w.tx = nil, nil
	}
}
