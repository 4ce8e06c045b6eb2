package sqlstore

import (
	"context"
	"errors"
	"math"
	"time"
)

// Long jobs, such as a sweep, work in steps. Other writes wait for each step, so these limits keep a step to a few
// milliseconds.
const (
	rowsPerWrite   = 250
	feedsPerWrite  = 100
	piecesPerWrite = 8
)

// exclusiveStep runs one step of a long job as an exclusive write.
func (s *Store) exclusiveStep(ctx context.Context, step func(tx *session) error) error {
	return s.runStep(ctx, false, step)
}

// sharedStep runs a step that only deletes rows that no other write relies on. Most steps of a busy cloud's sweep are
// of this kind, and a cluster could not afford to stop for each.
func (s *Store) sharedStep(ctx context.Context, step func(tx *session) error) error {
	return s.runStep(ctx, true, step)
}

// runStep commits a step, and then pauses for as long as the step took, to leave the writer to others.
func (s *Store) runStep(ctx context.Context, shared bool, step func(tx *session) error) error {
	var took time.Duration
	timed := func(tx *session) error {
		start := time.Now()
		err := step(tx)
		took = time.Since(start)
		return err
	}
	if err := s.writes.submit(&write{steps: timed, shared: shared}); err != nil {
		return err
	}
	time.Sleep(took)
	return ctx.Err()
}

// errStopWalk is returned by the callback of eachRange to end the walk early. It is not a failure.
var errStopWalk = errors.New("the walk was stopped")

// eachRange walks a table by id. It calls do with the first and last id of each range of about so many rows, and
// returns the first error.
func (s *Store) eachRange(ctx context.Context, table string, rows int, do func(first, last int64) error) error {
	var first int64
	for {
		last := int64(math.MaxInt64)
		more, err := s.read.queryRow(`SELECT id FROM `+table+` WHERE id >= ? ORDER BY id LIMIT 1 OFFSET ?`, args{first, rows}, &last)
		if err != nil {
			return err
		}
		if err := do(first, last); err != nil {
			return err
		}
		if !more || ctx.Err() != nil {
			return ctx.Err()
		}
		first = last + 1
	}
}
