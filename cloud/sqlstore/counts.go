package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
)

// AddCounts adds to the stored counts of the period that holds a time, in each grain. It also deletes the periods that
// are past their grain's life.
func (s *Store) AddCounts(_ context.Context, grains []cloud.Grain, at time.Time, counts map[string]int64) error {
	return s.writeShared([]string{"counts"}, func(tx *session) error {
		for _, g := range grains {
			if err := addGrainCounts(tx, g, at, counts); err != nil {
				return err
			}
		}
		return nil
	})
}

func addGrainCounts(tx *session, g cloud.Grain, at time.Time, counts map[string]int64) error {
	period := g.Period.Milliseconds()
	start := millis(at.Truncate(g.Period))
	for name, n := range counts {
		err := tx.exec(`INSERT INTO counts (period, at, name, n) VALUES (?, ?, ?, ?)
			ON CONFLICT (period, at, name) DO UPDATE SET n = counts.n + excluded.n`, period, start, name, n)
		if err != nil {
			return err
		}
	}
	return tx.exec(`DELETE FROM counts WHERE period = ? AND at < ?`, period, millis(at.Add(-g.Life)))
}

// SumCounts sums a grain's counts from a time on, in steps of a given length. It calls each with the index of a step, the
// name of a count and its sum.
func (s *Store) SumCounts(_ context.Context, g cloud.Grain, from time.Time, step time.Duration, each func(int, string, int64)) error {
	var index int
	var name string
	var sum int64
	return s.read.queryRows(`SELECT (at - ?2) / ?3, name, sum(n) FROM counts WHERE period = ?1 AND at >= ?2 GROUP BY 1, 2`,
		args{g.Period.Milliseconds(), millis(from), step.Milliseconds()}, func() { each(index, name, sum) }, &index, &name, &sum)
}
