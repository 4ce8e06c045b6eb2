//go:build trials && linux

package trials

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"
)

// begin starts a benchmark that runs once and prints its own figures.
func begin(b *testing.B) *world {
	if b.N > 1 {
		b.Skip("a trial runs once: use -benchtime 1x")
	}
	b.ReportMetric(0, "ns/op")
	fmt.Printf("\n%s\n", b.Name())
	return newBenchWorld(b)
}

func newBenchWorld(b *testing.B) *world {
	w := newWorld(b)
	if *onPostgres {
		w.usePostgres()
	}
	return w
}

func figure(name, format string, args ...any) {
	fmt.Printf("  %-48s %s\n", name, fmt.Sprintf(format, args...))
}

// atMost prints a figure beside the most that it should be.
func atMost(name string, value, target float64, unit string) {
	verdict := "met"
	if value > target {
		verdict = "MISSED"
	}
	figure(name, "%.2f%s (target %g%s: %s)", value, unit, target, unit, verdict)
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

func quantile[T cmp.Ordered](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
}

func median[T cmp.Ordered](values []T) T { return quantile(values, 0.5) }

type times []time.Duration

func (t times) String() string {
	return fmt.Sprintf("median %.1f ms, 99%% %.1f ms, worst %.1f ms, of %d", ms(median(t)), ms(quantile(t, 0.99)), ms(slices.Max(t)), len(t))
}

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

// repeatDuring calls step at least once, and again after each gap, for as long as during runs.
func repeatDuring(gap time.Duration, step func(), during func()) {
	ctx, stop := context.WithCancel(context.Background())
	var stepping sync.WaitGroup
	defer stepping.Wait()
	defer stop()
	stepping.Go(func() {
		step()
		for pause(ctx, gap) {
			step()
		}
	})
	during()
}

// probe announces one small feed after another while during runs, and returns how long the answers and the
// notifications took.
func (w *world) probe(feeds []*feed, during func()) (answers, notifications times) {
	repeatDuring(2*time.Millisecond, func() {
		answered, heard, err := w.announce(feeds[len(answers)%len(feeds)])
		if err != nil {
			w.tb.Error(err)
		}
		answers = append(answers, answered)
		notifications = append(notifications, heard)
	}, during)
	return answers, notifications
}

// smallFeeds are for probes. They have enough origins that none is asked to bear more than the cloud allows.
func (w *world) smallFeeds() ([]*feed, []*reader) {
	return w.newFeeds(50, w.newHosts(25), 1, w.newHosts(2))
}

func aWhile() { time.Sleep(2 * time.Second) }
