package cloud

import (
	"context"
	"time"
)

const (
	// probeLife is how long one probe of the store answers for, so that a flood of questions is no flood of commits.
	probeLife     = time.Second
	probePatience = 3 * time.Second
)

// Totals are how much a store holds.
type Totals struct {
	Feeds, Wanted, Listed, Withheld int64 // Listed leaves Config.ListAll aside
	Subscriptions                   int64 // with those that have expired, and wait for a late renewal
	Owed                            int64 // notifications that wait for a retry
	FanOuts                         int64 // that are not finished
	Blocks, Tokens                  int64
	Bytes                           int64 // as counted against Config.MaxData
	LastChange                      time.Time
}

// Totals counts what the store holds. It reads every feed, and every notification that is owed.
func (c *Cloud) Totals(ctx context.Context) (Totals, error) {
	totals, err := c.store.Totals(ctx)
	return totals, c.orStoreFailed(err)
}

// Healthy returns nil if the store has committed a probe within the last second.
func (c *Cloud) Healthy(ctx context.Context) error {
	_, fresh, err := c.health.get(ctx, c, probePatience, func() (struct{}, time.Duration, error) {
		err := c.store.Probe(c.life)
		if err != nil {
			c.log.Error("store failed", "err", err)
			err = Errorf(Busy, "the cloud's store can't be written; its log says why")
		}
		return struct{}{}, probeLife, err
	})
	if !fresh {
		return Errorf(Busy, "the cloud's store did not commit a write within %s", probePatience)
	}
	return err
}
