package postgres

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/sqlstore"
)

const (
	// claimLife is how long a claim lasts from its last renewal, by the database's clock.
	claimLife     = 5 * time.Second
	renewInterval = time.Second
	// retryInterval is the pause after a failure to renew, to free work or to listen.
	retryInterval = renewInterval / 5
)

// A node is this process's membership of the cluster. It holds a claim, under which all its work is claimed, and keeps
// renewing it. If the claim lapses, it takes a new one. A command has a node too, but never joins, so its claim is zero.
type node struct {
	name             string
	claimConn        *sql.DB // This connection is only for claims, so that a renewal never waits behind other work.
	statementTimeout time.Duration

	term      atomic.Pointer[term]
	liveNodes atomic.Int64  // as of the last renewal
	lapsed    chan struct{} // A send makes the node take a new claim at once.

	lastNoticeID int64 // Only join and Notices use it, and their calls never overlap.

	stop    context.CancelFunc // nil until the node has joined
	running sync.WaitGroup
}

func newNode(claimConn *sql.DB, statementTimeout time.Duration) *node {
	n := &node{
		name:             rand.Text()[:8],
		claimConn:        claimConn,
		statementTimeout: statementTimeout,
		lapsed:           make(chan struct{}, 1),
	}
	n.term.Store(&term{ctx: context.Background()})
	return n
}

// join takes the node's first claim. Until leave is called, the node then keeps a claim, and frees the work of the nodes
// that have lost theirs.
func (n *node) join(ctx context.Context, store *sqlstore.Store) error {
	if err := n.claimConn.QueryRowContext(ctx, `SELECT coalesce(max(id), 0) FROM notices`).Scan(&n.lastNoticeID); err != nil {
		return err
	}
	if err := n.keepClaim(ctx); err != nil {
		return err
	}
	ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	n.running.Go(func() { repeat(ctx, n.lapsed, func() error { return n.keepClaim(ctx) }) })
	n.running.Go(func() { repeat(ctx, nil, func() error { return n.freeExpiredClaims(store) }) })
	return nil
}

// repeat calls do after each renewInterval and each send on wake, and sooner after a failure, until ctx ends. It does not
// log failures, because they show in the log through the store's statements that fail for the same reason.
func repeat(ctx context.Context, wake <-chan struct{}, do func() error) {
	pause := renewInterval
	for {
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-time.After(pause):
		}
		pause = renewInterval
		if err := do(); err != nil {
			pause = retryInterval
		}
	}
}

// keepClaim renews the node's claim, or takes a new one if it has none that is valid.
func (n *node) keepClaim(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, claimLife)
	defer cancel()
	current := n.term.Load()
	if current.claim != 0 && current.holds() {
		return n.renewClaim(ctx, current)
	}
	return n.takeClaim(ctx)
}

// countOtherNodes is an expression for the RETURNING clause of a statement on the node's own row of claims.
const countOtherNodes = `(SELECT count(*) FROM claims c WHERE c.expires > now() AND c.token <> claims.token)`

func (n *node) renewClaim(ctx context.Context, t *term) error {
	expires := time.Now().Add(claimLife)
	var others int64
	err := n.claimConn.QueryRowContext(ctx, `UPDATE claims SET expires = now() + $2 * interval '1 ms'
		WHERE token = $1 AND expires > now() RETURNING `+countOtherNodes, int64(t.claim), claimLife.Milliseconds()).Scan(&others)
	if errors.Is(err, sql.ErrNoRows) {
		n.Abandon(t.claim)
	}
	if err != nil {
		return err
	}
	t.extend(expires)
	n.liveNodes.Store(others + 1)
	return nil
}

func (n *node) takeClaim(ctx context.Context) error {
	expires := time.Now().Add(claimLife)
	var claim cloud.Claim
	var others int64
	err := n.claimConn.QueryRowContext(ctx, `INSERT INTO claims (expires) VALUES (now() + $1 * interval '1 ms')
		RETURNING token, `+countOtherNodes, claimLife.Milliseconds()).Scan(&claim, &others)
	if err != nil {
		return fmt.Errorf("take a claim: %w", err)
	}
	n.term.Store(newTerm(claim, expires, func() { n.Abandon(claim) }))
	n.liveNodes.Store(others + 1)
	return nil
}

// freeExpiredClaims frees the work of the nodes that have died or stalled.
func (n *node) freeExpiredClaims(store *sqlstore.Store) error {
	ctx, _ := n.Term()
	for {
		// Dating the claim further back makes a renewal that is under way fail.
		var claim cloud.Claim
		err := n.claimConn.QueryRowContext(ctx, `UPDATE claims SET expires = '-infinity'
			WHERE token = (SELECT min(token) FROM claims WHERE expires <= now()) AND expires <= now() RETURNING token`).Scan(&claim)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := n.freeClaim(ctx, store, claim); err != nil {
			return err
		}
	}
}

// freeClaim frees the work that is held under a claim, deletes the claim, and tells all nodes to look for work.
func (n *node) freeClaim(ctx context.Context, store *sqlstore.Store, claim cloud.Claim) error {
	if err := store.FreeClaims(claim, claim); err != nil {
		return err
	}
	_, err := n.claimConn.ExecContext(ctx, `WITH gone AS (DELETE FROM claims WHERE token = $1) SELECT hint($2)`, int64(claim), string(cloud.HintFanOut))
	return err
}

// leave stops renewing the node's claim, and frees its work at once.
func (n *node) leave(store *sqlstore.Store) {
	if n.stop == nil {
		return
	}
	n.stop()
	n.running.Wait()
	t := n.term.Load()
	_ = n.freeClaim(t.ctx, store, t.claim) // If this fails, another node frees the work when the claim expires.
	t.timer.Stop()
	t.cancel(errClaimNotRenewed)
}

// Term returns the node's claim, and a context that ends when the claim lapses.
func (n *node) Term() (context.Context, cloud.Claim) {
	t := n.term.Load()
	return t.ctx, t.claim
}

// Statement returns the context for one statement. It has a timeout because one connection can go silent while the claim
// is still being renewed on another, as when a firewall forgets a connection that was idle.
func (n *node) Statement() (context.Context, context.CancelFunc) {
	return context.WithTimeout(n.term.Load().ctx, n.statementTimeout)
}

// Abandon lets a claim lapse, and has the node take a new one. It does nothing if the node has already moved on.
func (n *node) Abandon(claim cloud.Claim) {
	t := n.term.Load()
	if claim == 0 || claim != t.claim {
		return
	}
	t.cancel(errClaimNotRenewed)
	select {
	case n.lapsed <- struct{}{}:
	default:
	}
}

// Holds reports whether a claim is still valid.
func (n *node) Holds(claim cloud.Claim) bool {
	t := n.term.Load()
	return t.claim == claim && t.holds()
}

// Node returns the name of this process among the nodes.
func (n *node) Node() string { return n.name }

// Nodes returns the number of nodes that held a claim at the last renewal.
func (n *node) Nodes() int { return int(n.liveNodes.Load()) }
