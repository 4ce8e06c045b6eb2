package postgres

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"rsscloud/cloud"
	"rsscloud/cloud/sqlstore"
)

const (
	// claimLife is how long a claim lasts from its last renewal, by the database's clock.
	claimLife = 5 * time.Second
	renewal   = time.Second
	// stripes is how many locks all keys share.
	stripes = 4096
	// A transaction that needs more than mostStripes takes the whole lock. PostgreSQL's table of locks has room for 64
	// for each connection that it allows (max_locks_per_transaction), so a node's writers stay within the node's share.
	mostStripes = 64 * (writers + readers + 1) / writers
)

var errAway = errors.New("the database has not renewed this node's claim")

// A node holds a claim, under which all its work is claimed, and renews it.
type node struct {
	own      *sql.DB // a connection that waits for no other statement
	name     string
	patience time.Duration // for the answer to a statement
	term     atomic.Pointer[term]
	live     atomic.Int64 // nodes

	lastNotice int64 // under the core's lock
	lapsed     chan struct{}
	stop       context.CancelFunc // nil for a command
	running    sync.WaitGroup
}

// A term is the life of one claim. All statements run in its context, so none outlasts the database's silence.
type term struct {
	claim  cloud.Claim
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu sync.Mutex
	// until is counted from before the last renewal was sent, so it passes before the database's time for it does.
	until time.Time
	timer *time.Timer
}

func newNode(own *sql.DB, patience time.Duration) *node {
	n := &node{own: own, patience: patience, name: rand.Text()[:8], lapsed: make(chan struct{}, 1)}
	n.term.Store(&term{ctx: context.Background()})
	return n
}

// join takes the node's first claim, and keeps it in one until leave.
func (n *node) join(ctx context.Context, store *sqlstore.Store) error {
	if err := n.own.QueryRowContext(ctx, `SELECT coalesce(max(id), 0) FROM notices`).Scan(&n.lastNotice); err != nil {
		return err
	}
	if err := n.renew(ctx); err != nil {
		return err
	}
	ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	// A fault here shows in the log through the statements that then fail.
	n.running.Go(func() { repeat(ctx, n.lapsed, func() error { return n.renew(ctx) }) })
	n.running.Go(func() { repeat(ctx, nil, func() error { return n.freeExpired(store) }) })
	return nil
}

// repeat calls do at each renewal or when told, and sooner after a failure.
func repeat(ctx context.Context, now <-chan struct{}, do func() error) {
	for pause := renewal; ; {
		select {
		case <-ctx.Done():
			return
		case <-now:
		case <-time.After(pause):
		}
		if pause = renewal; do() != nil {
			pause = renewal / 5
		}
	}
}

// renew extends the node's claim, or takes a new one if that has lapsed.
func (n *node) renew(ctx context.Context) error {
	const others = `(SELECT count(*) FROM claims c WHERE c.expires > now() AND c.token <> claims.token)`
	ctx, cancel := context.WithTimeout(ctx, claimLife)
	defer cancel()
	t, until := n.term.Load(), time.Now().Add(claimLife)
	var live int64
	if t.claim != 0 && t.holds() {
		err := n.own.QueryRowContext(ctx, `UPDATE claims SET expires = now() + $2 * interval '1 ms' WHERE token = $1 AND expires > now() RETURNING `+others,
			int64(t.claim), claimLife.Milliseconds()).Scan(&live)
		if errors.Is(err, sql.ErrNoRows) {
			n.Abandon(t.claim)
		} else if err == nil {
			t.extend(until)
			n.live.Store(live + 1)
		}
		return err
	}
	next := &term{until: until}
	err := n.own.QueryRowContext(ctx, `INSERT INTO claims (expires) VALUES (now() + $1 * interval '1 ms') RETURNING token, `+others,
		claimLife.Milliseconds()).Scan(&next.claim, &live)
	if err != nil {
		return fmt.Errorf("take a claim: %w", err)
	}
	next.ctx, next.cancel = context.WithCancelCause(context.Background())
	next.timer = time.AfterFunc(time.Until(until), func() { n.Abandon(next.claim) })
	n.term.Store(next)
	n.live.Store(live + 1)
	return nil
}

// holds looks at the clock itself, since a process that was frozen runs on before its timers fire.
func (t *term) holds() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ctx.Err() == nil && time.Now().Before(t.until)
}

// extend revives no term that has lapsed: some of its work may have been given up.
func (t *term) extend(until time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().Before(t.until) {
		t.until = until
		t.timer.Reset(time.Until(until))
	}
}

// freeExpired gives back the work of the nodes that have died or stalled.
func (n *node) freeExpired(store *sqlstore.Store) error {
	ctx, _ := n.Term()
	for {
		// Dating it further back stops a renewal that is under way.
		var claim cloud.Claim
		err := n.own.QueryRowContext(ctx, `UPDATE claims SET expires = '-infinity'
			WHERE token = (SELECT min(token) FROM claims WHERE expires <= now()) AND expires <= now() RETURNING token`).Scan(&claim)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		if err == nil {
			err = n.free(ctx, store, claim)
		}
		if err != nil {
			return err
		}
	}
}

func (n *node) free(ctx context.Context, store *sqlstore.Store, claim cloud.Claim) error {
	if err := store.FreeClaims(claim, claim); err != nil {
		return err
	}
	_, err := n.own.ExecContext(ctx, `WITH gone AS (DELETE FROM claims WHERE token = $1) SELECT hint($2)`, int64(claim), string(cloud.HintFanOut))
	return err
}

// leave frees the node's work at once. If it can't, the others do when its claim expires.
func (n *node) leave(store *sqlstore.Store) {
	if n.stop == nil {
		return
	}
	n.stop()
	n.running.Wait()
	t := n.term.Load()
	_ = n.free(t.ctx, store, t.claim)
	t.timer.Stop()
	t.cancel(errAway)
}

// Term returns the node's claim, and a context that ends with it.
func (n *node) Term() (context.Context, cloud.Claim) {
	t := n.term.Load()
	return t.ctx, t.claim
}

// Statement returns the context for one statement. The term alone would not end the wait on a connection that has gone
// silent while the others work, as when a firewall forgets one that was idle.
func (n *node) Statement() (context.Context, context.CancelFunc) {
	return context.WithTimeout(n.term.Load().ctx, n.patience)
}

// Abandon lets a claim lapse, and has the node take another.
func (n *node) Abandon(claim cloud.Claim) {
	if t := n.term.Load(); t.claim == claim && claim != 0 {
		t.cancel(errAway)
		select {
		case n.lapsed <- struct{}{}:
		default:
		}
	}
}

// Holds reports whether a claim is still good.
func (n *node) Holds(claim cloud.Claim) bool {
	t := n.term.Load()
	return t.claim == claim && t.holds()
}

// Node names this process.
func (n *node) Node() string { return n.name }

// Nodes is how many held a claim at the last renewal.
func (n *node) Nodes() int { return int(n.live.Load()) }

// Lock returns the query that opens a transaction.
func (n *node) Lock(claim cloud.Claim, beside bool, keys []string) (string, []any) {
	locks := make([]uint64, len(keys))
	for i, key := range keys {
		locks[i] = 1 + xxh3.HashString(key)%stripes
	}
	slices.Sort(locks)
	if locks = slices.Compact(locks); len(locks) > mostStripes {
		beside, locks = false, nil
	}
	var list []byte
	for _, lock := range locks {
		list = append(strconv.AppendUint(list, lock, 10), ' ')
	}
	return `SELECT lock_for_writing(?, ? = 1, string_to_array(rtrim(?), ' ')::int[])`, []any{int64(claim), beside, string(list)}
}
