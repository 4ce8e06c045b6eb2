package transports

import (
	"testing"
	"time"
)

func TestTallyForgetsCallsAfterTwoPeriods(t *testing.T) {
	var calls tally
	for _, step := range []struct{ period, add, want int }{{1, 3, 3}, {2, 0, 3}, {2, 1, 4}, {3, 0, 1}, {4, 0, 0}, {4, 2, 2}} {
		now := time.Unix(0, 0).Add(time.Duration(step.period) * tallyPeriod)
		for range step.add {
			calls.add(now)
		}
		if got := calls.recent(now); got != int64(step.want) {
			t.Errorf("at %+v the tally is %d", step, got)
		}
	}
}
