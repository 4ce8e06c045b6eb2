//go:build trials && linux

package trials

import (
	"context"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	kills = flag.Int("kills", 15, "how often TestFaults kills the cloud")
	seed  = flag.Uint64("seed", 1, "the seed of TestFaults' choices")
)

// runFaults plays blogs against a running cloud for as long as inflict takes. The first blog starts with a crowd of
// subscribers. wait is for what is owed at the end.
func runFaults(w *world, crowd int, wait time.Duration, inflict func(*tally, *rand.Rand)) *tally {
	random := rand.New(rand.NewPCG(*seed, 0))
	result := &tally{breaches: map[breach][]string{}}
	origins, hosts := w.newHosts(16), w.newHosts(12)

	ctx, stop := context.WithCancel(w.tb.Context())
	var players sync.WaitGroup
	defer players.Wait()
	defer stop()
	blogs := make([]*blog, 48)
	for i := range blogs {
		blogs[i] = w.newBlog(result, origins[i%len(origins)], hosts, random)
	}
	blogs[0].addCrowd(crowd)
	result.faulty.Store(true)
	for _, b := range blogs {
		players.Go(func() { b.play(ctx) })
	}
	outages := split(random)
	players.Go(func() {
		for pause(ctx, upTo(outages, 400*time.Millisecond)) {
			h := hosts[outages.IntN(len(hosts))]
			h.become([...]state{hanging, refusing}[outages.IntN(2)])
			pause(ctx, upTo(outages, 500*time.Millisecond))
			h.become(up)
		}
	})

	inflict(result, random)
	result.faulty.Store(false)
	stop()
	players.Wait()

	ctx, cancel := context.WithTimeout(w.tb.Context(), 2*wait+patience)
	defer cancel()
	for _, b := range blogs {
		players.Go(func() { b.checkDelivery(ctx, wait) })
	}
	players.Wait()
	return result
}

// runKills is runFaults on a program that is killed again and again.
func runKills(t *testing.T, program string, kills int, wait time.Duration) *tally {
	w := newWorld(t)
	s := setup{program: program, flags: []string{"--lease", shortLease.String()}}
	p := w.start(s)
	result := runFaults(w, 0, wait, func(result *tally, random *rand.Rand) {
		for i := range kills {
			// Most lives are short. Some end during recovery, and some outlast a slow origin.
			life := upTo(random, 400*time.Millisecond)
			switch i % 8 {
			case 3:
				life = time.Second + upTo(random, time.Second)
			case 5:
				life = upTo(random, 10*time.Millisecond)
			}
			// However slow the machine, the kills must have work to interrupt.
			eventually(t, "the cloud acknowledges pings", func() bool { return result.pings.Load() > int64(min(i, 50)) })
			time.Sleep(life)
			p.kill()
			p = w.start(s)
		}
	})
	p.kill()
	t.Logf("seed %d, %d kills\n%s", *seed, kills, result)
	return result
}

func TestFaults(t *testing.T) {
	t.Parallel()
	runKills(t, "", *kills, patience).mustBeClean(t)
}

// The harness is worth only what it can catch. This breaks the commit of a change so that its fan-out is in memory
// alone: such a cloud tells everyone, until it is killed.
func TestFaultsCatchABrokenCommit(t *testing.T) {
	t.Parallel()
	const next = `return fmt.Errorf("announce change: %w", err)`
	broken := buildPatched(t, "cloud/sqlstore/checks.go", next,
		next+`} else if err = tx.exec("DELETE FROM fanouts WHERE feed_id = ?", id); err != nil { return err`)
	if result := runKills(t, broken, 12, 2*time.Second); len(result.breaches[lost]) == 0 {
		t.Error("the harness saw no loss in a cloud that does not store its fan-outs")
	}
}

// buildPatched builds the program with one piece of a source file replaced, and leaves the file as it is.
func buildPatched(t *testing.T, file, old, replacement string) string {
	path, err := filepath.Abs(filepath.Join("../..", file))
	must(t, err)
	source, err := os.ReadFile(path)
	must(t, err)
	if n := strings.Count(string(source), old); n != 1 {
		t.Fatalf("the patch no longer applies: %s has %q %d times, want once", file, old, n)
	}
	dir := t.TempDir()
	patched, overlay := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(patched, []byte(strings.Replace(string(source), old, replacement, 1)), 0o600))
	replace, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{path: patched}})
	must(t, err)
	must(t, os.WriteFile(overlay, replace, 0o600))
	program, err := build(dir, "-overlay", overlay)
	must(t, err)
	return program
}
