package transports

import (
	"testing"
	"time"
)

func TestCallCounterForgetsCallsAfterTwoPeriods(t *testing.T) {
	var calls callCounter
	steps := []struct{ period, add, want int }{
		{period: 1, add: 3, want: 3},
		{period: 2, add: 0, want: 3},
		{period: 2, add: 1, want: 4},
		{period: 3, add: 0, want: 1},
		{period: 4, add: 0, want: 0},
		{period: 4, add: 2, want: 2},
	}
	for _, step := range steps {
		now := time.Unix(0, 0).Add(time.Duration(step.period) * countPeriod)
		for range step.add {
			calls.add(now)
		}
		if got := calls.recent(now); got != int64(step.want) {
			t.Errorf("at %+v the count is %d", step, got)
		}
	}
}
