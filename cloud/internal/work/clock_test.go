package work

import (
	"log/slog"
	"testing"
	"time"
)

func TestClockRidesOutJumps(t *testing.T) {
	const year = 365 * 24 * time.Hour
	start := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	var elapsed time.Duration
	wrongBy := -year // as on a machine that has just booted
	c := newSteadyClock(func() time.Time { return start.Add(elapsed + wrongBy) }, slog.New(slog.DiscardHandler))
	c.elapsed = func() time.Duration { return elapsed }
	for _, step := range []struct {
		name                 string
		after, wrongBy, want time.Duration
	}{
		{"set soon after the start", time.Minute, 0, 0},
		{"a jump ahead", time.Hour, year, 0},
		{"which goes on", 59 * time.Minute, year, 0},
		{"and is corrected", time.Second, 0, 0},
		{"a jump back", time.Hour, -year, 0},
		{"which lasts", clockProbation, -year, -year},
	} {
		elapsed += step.after
		wrongBy = step.wrongBy
		c.compare()
		if got := c.now().Sub(start.Add(elapsed)); got != step.want {
			t.Errorf("%s: off by %v, want %v", step.name, got, step.want)
		}
	}
}
