package postgres

import (
	"context"
	"errors"
	"sync"
	"time"

	"rsscloud/cloud"
)

var errClaimNotRenewed = errors.New("the database has not renewed this node's claim")

// A term is the time for which a node holds one claim. All of the node's statements run in the term's context, so if the
// database goes silent, they end when the claim lapses.
type term struct {
	claim  cloud.Claim
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu sync.Mutex
	// expires is counted from before the last renewal was sent, so the claim lapses here before it does in the database.
	expires time.Time
	timer   *time.Timer
}

// newTerm starts a term, and calls onExpiry if it expires without having been extended.
func newTerm(claim cloud.Claim, expires time.Time, onExpiry func()) *term {
	t := &term{claim: claim, expires: expires}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	t.timer = time.AfterFunc(time.Until(expires), onExpiry)
	return t
}

// holds reports whether the claim is still valid. It reads the clock itself, because a process that was frozen runs on
// for a moment before its timers fire.
func (t *term) holds() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ctx.Err() == nil && time.Now().Before(t.expires)
}

// extend moves the term's end. It does not revive a term that has expired, since some of its work may have been given up.
func (t *term) extend(expires time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().Before(t.expires) {
		t.expires = expires
		t.timer.Reset(time.Until(expires))
	}
}

// untilTermEnds returns a context that ends with ctx, or with the context of a term.
func untilTermEnds(ctx, termCtx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stopWatching := context.AfterFunc(termCtx, cancel)
	return ctx, func() {
		stopWatching()
		cancel()
	}
}
