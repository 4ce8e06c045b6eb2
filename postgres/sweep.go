package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"rsscloud/cloud"
)

// Sweep sweeps the database, unless another node is doing so or has just done so.
func (db *DB) Sweep(ctx context.Context, r cloud.Retention) (full bool, err error) {
	termCtx, claim := db.Term()
	claimed, err := db.claimSweep(claim, r)
	if err != nil {
		return false, fmt.Errorf("claim the sweep: %w", err)
	}
	if !claimed {
		return db.Over(r.MaxBytes)
	}
	ctx, cancel := untilTermEnds(ctx, termCtx)
	defer cancel()
	full, sweepErr := db.Store.Sweep(ctx, r)
	finishErr := db.finishSweep(claim)
	return full, errors.Join(sweepErr, finishErr)
}

// claimSweep reports whether this node is the one to sweep now.
func (db *DB) claimSweep(claim cloud.Claim, r cloud.Retention) (bool, error) {
	unlessSince := r.Unless
	if unlessSince.IsZero() {
		unlessSince = r.Now.Add(time.Millisecond)
	}
	ctx, cancel := db.Statement()
	defer cancel()
	// If the last sweep is dated over a minute in the future, a wrong clock dated it.
	result, err := db.readers.ExecContext(ctx, `UPDATE sweeps SET claimed = $1, at = $2 WHERE (at < $3 OR at - 60000 > $2)
		AND (claimed = $1 OR NOT EXISTS (SELECT FROM claims WHERE token = claimed AND expires > now()))`,
		int64(claim), r.Now.UnixMilli(), unlessSince.UnixMilli())
	if err != nil {
		return false, err
	}
	updated, err := result.RowsAffected()
	return updated > 0, err
}

// finishSweep deletes old notices, and lets other nodes sweep again.
func (db *DB) finishSweep(claim cloud.Claim) error {
	ctx, cancel := db.Statement()
	defer cancel()
	_, err := db.readers.ExecContext(ctx, `WITH old AS (DELETE FROM notices WHERE at < now() - interval '7 days')
		UPDATE sweeps SET claimed = 0 WHERE claimed = $1`, int64(claim))
	return err
}
