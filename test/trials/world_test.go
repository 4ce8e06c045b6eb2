//go:build trials && linux

package trials

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"rsscloud/internal/pgtest"
	"rsscloud/internal/wait"
)

// patience is how long anything that must happen may take. It is long, so that a loaded machine fails no test.
const patience = 90 * time.Second

// A world is the publishers and subscribers around one cloud.
type world struct {
	*caller
	tb       testing.TB
	addr     netip.AddrPort // the cloud's, through all its restarts
	data     string
	postgres *pgtest.Server // if that is where data is
	mux      *http.ServeMux // of every host
	lastIP   netip.Addr

	feeds   registry[feed]
	readers registry[reader]
}

func newWorld(tb testing.TB) *world {
	w := &world{
		tb: tb, addr: holdPort(tb, netip.MustParseAddr("127.0.0.1")), data: filepath.Join(tb.TempDir(), "rsscloud.db"),
		mux: http.NewServeMux(), lastIP: netip.MustParseAddr("127.1.0.0"),
	}
	w.caller = w.newCaller(w.addr.Addr())
	w.mux.Handle("GET /feeds/{id}/rss.xml", w.feeds.handler((*feed).serve))
	w.mux.Handle("/readers/{id}/notify", w.readers.handler((*reader).serve))
	return w
}

// A registry finds feeds or readers by the ids in their URLs.
type registry[T any] struct {
	last atomic.Int64
	byID sync.Map
}

func (g *registry[T]) add(item *T) (id string) {
	id = strconv.FormatInt(g.last.Add(1), 10)
	g.byID.Store(id, item)
	return id
}

func (g *registry[T]) remove(id string) { g.byID.Delete(id) }

func (g *registry[T]) handler(serve func(*T, http.ResponseWriter, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if item, ok := g.byID.Load(r.PathValue("id")); ok {
			serve(item.(*T), w, r)
		} else {
			http.NotFound(w, r)
		}
	}
}

// announce changes a feed and pings it. It returns the times until the ping's answer, and until its audience has heard.
func (w *world) announce(f *feed) (answered, heard time.Duration, err error) {
	start := time.Now()
	all := f.change()
	if err := w.ping(f); err != nil {
		return 0, 0, err
	}
	answered = time.Since(start)
	select {
	case at := <-all:
		return answered, at.Sub(start), nil
	case <-time.After(patience):
		return 0, 0, errors.New("not every subscriber of " + f.url + " was told")
	}
}

// announceAll announces a change of each feed, so many at once.
func (w *world) announceAll(feeds []*feed, atOnce int) {
	w.tb.Helper()
	must(w.tb, each(len(feeds), atOnce, func(i int) error {
		_, _, err := w.announce(feeds[i])
		return err
	}))
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// each calls do for 0 to n-1, so many at once, until one fails.
func each(n, atOnce int, do func(i int) error) error {
	group, ctx := errgroup.WithContext(context.Background())
	var next atomic.Int64
	for range atOnce {
		group.Go(func() error {
			for {
				i := int(next.Add(1)) - 1
				if i >= n || ctx.Err() != nil {
					return nil
				}
				if err := do(i); err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}

// pause waits for d, and reports whether ctx lasted. Unlike wait.Sleep alone, it never returns true for a context that
// had already ended, however short d is.
func pause(ctx context.Context, d time.Duration) bool {
	return wait.Sleep(ctx, d) && ctx.Err() == nil
}

// until polls for a state of another process, and reports whether it came before ctx ended.
func until(ctx context.Context, done func() bool) bool {
	for !done() {
		if !pause(ctx, 20*time.Millisecond) {
			return false
		}
	}
	return true
}

func eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	defer cancel()
	if !until(ctx, done) {
		tb.Fatalf("waited %s in vain until %s", patience, what)
	}
}

// storeMax sets n to at least value, and returns what it was.
func storeMax(n *atomic.Int64, value int64) int64 {
	for {
		if old := n.Load(); old >= value || n.CompareAndSwap(old, value) {
			return old
		}
	}
}

// keepBody reads a request's body into memory. One that is cut short fails again when it is next read.
func keepBody(r *http.Request) {
	if body, err := io.ReadAll(r.Body); err == nil {
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
}

func (w *world) awaitCurrent(readers []*reader) {
	w.tb.Helper()
	eventually(w.tb, "every reader has its feed's last version", func() bool {
		return !slices.ContainsFunc(readers, func(r *reader) bool { return !r.current() })
	})
}
