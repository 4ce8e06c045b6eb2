package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
)

// AddCounts adds to the counts of a time's period in each grain.
func (s *Store) AddCounts(_ context.Context, grains []cloud.Grain, at time.Time, counts map[string]int64) error {
	return s.writeRows([]string{"counts"}, func(tx *session) error {
		for _, g := range grains {
			period := g.Period.Milliseconds()
			for name, n := range counts {
				if err := tx.exec(`INSERT INTO counts (period, at, name, n) VALUES (?, ?, ?, ?)
					ON CONFLICT (period, at, name) DO UPDATE SET n = counts.n + excluded.n`, period, ms(at.Truncate(g.Period)), name, n); err != nil {
					return err
				}
			}
			if err := tx.exec(`DELETE FROM counts WHERE period = ? AND at < ?`, period, ms(at.Add(-g.Life))); err != nil {
				return err
			}
		}
		return nil
	})
}

// SumCounts sums a grain's counts in longer steps.
func (s *Store) SumCounts(_ context.Context, g cloud.Grain, from time.Time, step time.Duration, each func(int, string, int64)) error {
	var i int
	var name string
	var sum int64
	return s.read.rows(`SELECT (at - ?2) / ?3, name, sum(n) FROM counts WHERE period = ?1 AND at >= ?2 GROUP BY 1, 2`,
		args{g.Period.Milliseconds(), ms(from), step.Milliseconds()}, func() { each(i, name, sum) }, &i, &name, &sum)
}
