package sqlstore

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"runtime"
	"time"

	"rsscloud/cloud"
)

const (
	// maxTransactionTime is how long a transaction goes on taking writes from its batch. It is short, so that the first
	// write does not wait long for its commit. It does not apply in a cluster.
	maxTransactionTime = 5 * time.Millisecond
	// maxLinger is the longest that a writer waits for more writes to join a batch.
	maxLinger = time.Millisecond
	// fullBatch is the most writes that a writer waits for. In a cluster it is also the most that a batch holds.
	fullBatch = 24
	// maxBatchKeys is the number of keys at which a batch in a cluster takes no more writes.
	maxBatchKeys = 100
)

var (
	errUncertainCommit = errors.New("the commit may or may not have happened")
	errClaimLapsed     = errors.New("this node's claim has lapsed")
)

// A writer runs writes one after another on one connection. It commits the writes that are waiting together, so that
// they share one sync to disk.
type writer struct {
	db      *sql.DB
	dialect *Dialect
	waiting <-chan *write

	lingerTimer   *time.Timer
	expectedBatch int // the size of the last batch, up to fullBatch

	// conn and tx are nil until the first write, and after the connection has broken.
	conn *sql.Conn
	tx   *session
}

func newWriter(db *sql.DB, d *Dialect, waiting <-chan *write) *writer {
	return &writer{db: db, dialect: d, waiting: waiting, lingerTimer: time.NewTimer(maxLinger), expectedBatch: 1}
}

func (w *writer) inCluster() bool { return w.dialect.Cluster != nil }

// run commits batches of writes until the queue is closed.
func (w *writer) run() {
	defer w.disconnect()
	var batch []*write
	for first := range w.waiting {
		batch = append(batch[:0], first)
		if !w.inCluster() {
			batch = w.linger(batch)
		}
		batch = w.addWaiting(batch)
		w.expectedBatch = min(len(batch), fullBatch)

		for done := 0; done < len(batch); {
			done += w.commitSome(batch[done:])
		}
		clear(batch) // A finished write may refer to a large body.
	}
}

// linger waits briefly until the batch is as large as the last one. A write that comes alone is therefore not delayed.
//
// A commit costs as much as ten writes. When the database is inside the process, little else runs during a commit, so
// writes would not pile up by themselves.
func (w *writer) linger(batch []*write) []*write {
	w.lingerTimer.Reset(maxLinger)
	defer w.lingerTimer.Stop()
	for len(batch) < w.expectedBatch {
		select {
		case next, ok := <-w.waiting:
			if !ok {
				return batch
			}
			batch = append(batch, next)
		case <-w.lingerTimer.C:
			return batch
		}
	}
	return batch
}

// addWaiting adds the writes that are already in the queue.
//
// In a cluster it leaves some for the other writers, and it stops after a write with many keys. Each key stands for
// round trips to the database, during which other nodes may be waiting for the batch's locks.
func (w *writer) addWaiting(batch []*write) []*write {
	runtime.Gosched() // Let the goroutines that are about to submit a write do so.
	keys := len(batch[0].keys)
	for {
		if w.inCluster() && (len(batch) >= fullBatch || keys >= maxBatchKeys) {
			return batch
		}
		select {
		case next, ok := <-w.waiting:
			if !ok {
				return batch
			}
			batch = append(batch, next)
			keys += len(next.keys)
		default:
			return batch
		}
	}
}

// commitSome runs as many of the writes as fit in one transaction, sends each its result, and returns their number.
func (w *writer) commitSome(batch []*write) int {
	ran, err := w.transaction(batch)
	ran = max(ran, 1) // If the transaction could not even start, the first write takes the error.
	retry := w.shouldRetryEach(err, ran)
	for i := range ran {
		if retry {
			_, err = w.transaction(batch[i : i+1])
		}
		batch[i].result <- err
	}
	return ran
}

// shouldRetryEach reports whether the writes of a transaction that ended with err should each run again, alone.
func (w *writer) shouldRetryEach(err error, writes int) bool {
	switch {
	case err == nil || errors.Is(err, errUncertainCommit):
		return false
	case writes > 1:
		// One write's error, or its size on a nearly full disk, must not fail the others.
		return true
	default:
		// In a cluster the cause may have been a deadlock or a broken connection.
		return w.inCluster() && !errors.Is(err, cloud.ErrOvertaken)
	}
}

// transaction runs writes from the start of the batch in one transaction, and returns how many it ran.
func (w *writer) transaction(batch []*write) (ran int, err error) {
	if err := w.connect(); err != nil {
		return 0, err
	}
	defer func() {
		if err != nil {
			w.rollBack()
		}
	}()
	if err := w.begin(batch); err != nil {
		return 0, err
	}
	ran, err = w.runSteps(batch)
	if err != nil {
		return ran, err
	}
	return ran, w.commit()
}

// connect makes sure that the writer has a connection, and notes the claim for its next transaction.
func (w *writer) connect() error {
	ctx, claim := w.dialect.currentClaim()
	if w.conn == nil {
		conn, err := w.db.Conn(ctx)
		if err != nil {
			return fmt.Errorf("connect: %w", err)
		}
		w.conn = conn
		w.tx = &session{db: conn, dialect: w.dialect}
	}
	w.tx.claim = claim
	return nil
}

func (w *writer) begin(batch []*write) error {
	if err := w.tx.exec(w.dialect.Begin); err != nil {
		return err
	}
	if !w.inCluster() {
		return nil
	}
	return w.lock(batch)
}

// lock takes the locks for all the writes of a batch at once, so that two transactions never wait for each other. It
// also checks that the node's claim is still valid.
func (w *writer) lock(batch []*write) error {
	var keys []string
	shared := true
	for _, each := range batch {
		keys = append(keys, each.keys...)
		shared = shared && each.shared
	}
	query, params := w.dialect.Cluster.Lock(w.tx.claim, shared, keys)
	var claimHolds bool
	if _, err := w.tx.queryRow(query, params, &claimHolds); err != nil {
		return fmt.Errorf("lock: %w", err)
	}
	if !claimHolds {
		w.dialect.Cluster.Abandon(w.tx.claim)
		return errClaimLapsed
	}
	return nil
}

// runSteps runs writes until one fails or the transaction's time is up. Its count includes a write that failed.
func (w *writer) runSteps(batch []*write) (ran int, err error) {
	start := time.Now()
	for _, each := range batch {
		if ran > 0 && !w.inCluster() && time.Since(start) >= maxTransactionTime {
			break
		}
		ran++
		if err := each.steps(w.tx); err != nil {
			return ran, err
		}
	}
	return ran, nil
}

func (w *writer) commit() error {
	err := w.tx.exec(`COMMIT`)
	if err == nil || !w.inCluster() {
		return err
	}
	// The commit may have succeeded and claimed work that this node will never hear of. Giving up the claim frees it.
	w.dialect.Cluster.Abandon(w.tx.claim)
	return fmt.Errorf("%w: %w", errUncertainCommit, err)
}

func (w *writer) rollBack() {
	err := w.tx.exec(`ROLLBACK`)
	// On SQLite a rollback also fails when the error has already ended the transaction, and the connection is still good.
	if err == nil || !w.inCluster() {
		return
	}
	_ = w.conn.Raw(func(any) error { return driver.ErrBadConn }) // This keeps the connection out of the pool.
	w.disconnect()
}

func (w *writer) disconnect() {
	if w.conn == nil {
		return
	}
	w.tx.close()
	w.conn.Close()
	w.conn = nil
	w.tx = nil
}
