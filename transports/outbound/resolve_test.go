package outbound

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"rsscloud/cloud"
)

// A nameserver answers every question alike, after a delay.
type nameserver struct {
	addrs   []netip.Addr
	err     error
	delay   time.Duration
	queries atomic.Int64
}

func (n *nameserver) lookup(ctx context.Context, _ Family, _ string) ([]netip.Addr, error) {
	n.queries.Add(1)
	select {
	case <-time.After(n.delay):
		return n.addrs, n.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

var (
	oldAddress = []netip.Addr{netip.MustParseAddr("127.0.0.2")}
	newAddress = []netip.Addr{netip.MustParseAddr("127.0.0.3")}
	blog       = question{"blog.example", IPv4}
)

func wantAddresses(t *testing.T, r *resolver, when string, want []netip.Addr) {
	t.Helper()
	if got := r.resolve(t.Context(), blog); !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", when, got, want)
	}
}

func TestKnownNameOutlivesTheNameservers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &nameserver{addrs: oldAddress, delay: 6 * time.Second}
		r := newResolver(server.lookup, time.Now)
		wantAddresses(t, r, "after a slow answer", oldAddress)

		server.delay = time.Hour
		time.Sleep(24 * time.Hour)
		start := time.Now()
		wantAddresses(t, r, "while they are silent", oldAddress)
		wantAddresses(t, r, "again", oldAddress)
		if waited := time.Since(start); waited != refreshTimeout {
			t.Errorf("two requests waited %v, want %v", waited, refreshTimeout)
		}

		server.addrs, server.err, server.delay = nil, errors.New("server failure"), 0
		time.Sleep(time.Minute)
		wantAddresses(t, r, "while they fail", oldAddress)
		time.Sleep(staleLife)
		wantAddresses(t, r, "after days of that", nil)
	})
}

func TestNameThatWasDeletedIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &nameserver{addrs: oldAddress}
		r := newResolver(server.lookup, time.Now)
		wantAddresses(t, r, "at first", oldAddress)
		server.addrs = nil
		time.Sleep(time.Minute)
		wantAddresses(t, r, "once it is gone", nil)
		server.err = errors.New("server failure")
		time.Sleep(time.Minute)
		wantAddresses(t, r, "in a later outage", nil)
	})
}

func TestSlowNameserverIsAwaitedOnceTheOldAddressesFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &nameserver{addrs: oldAddress, delay: 6 * time.Second}
		r := newResolver(server.lookup, time.Now)
		wantAddresses(t, r, "at first", oldAddress)
		server.addrs = newAddress
		r.markFailing(blog)
		time.Sleep(time.Minute)
		wantAddresses(t, r, "after the move", newAddress)
	})
}

func TestRequestsShareALookupButNotACancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &nameserver{addrs: oldAddress, delay: 2 * time.Second}
		r := newResolver(server.lookup, time.Now)
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var requests sync.WaitGroup
		requests.Go(func() { r.resolve(impatient, blog) })
		synctest.Wait()
		for range 20 {
			requests.Go(func() { wantAddresses(t, r, "after the first gave up", oldAddress) })
		}
		requests.Wait()
		if n := server.queries.Load(); n != 2 {
			t.Errorf("%d lookups, want the cancelled one and one more", n)
		}
	})
}

func TestRaceOverlapsAttemptsOnlyWithSpareSockets(t *testing.T) {
	// Six attempts hang for five seconds, and the seventh succeeds.
	for spare, want := range map[int64]time.Duration{6: 1500 * time.Millisecond, 0: 30 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			r := race[int]{alternatives: 8, delay: nextAddressAfter, spare: semaphore.NewWeighted(spare)}
			r.try = func(ctx context.Context, i int) (int, error) {
				if i == 6 {
					return i, nil
				}
				ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
				defer cancel()
				<-ctx.Done()
				return 0, ctx.Err()
			}
			start := time.Now()
			if got, err := r.run(t.Context()); got != 6 || err != nil || time.Since(start) != want {
				t.Errorf("with %d spare sockets: got %d, %v after %v; want 6 after %v", spare, got, err, time.Since(start), want)
			}
			if !r.spare.TryAcquire(spare) {
				t.Error("a spare socket was not given back")
			}
		})
	}
}

func TestEveryAddressIsReachedAndTheOneThatWorkedGoesFirst(t *testing.T) {
	p := newPeer(t, "127.0.0.99", ok)
	var addrs []netip.Addr
	for addr := netip.MustParseAddr("127.0.0.80"); len(addrs) < 20; addr = addr.Next() {
		addrs = append(addrs, addr)
	}
	c := newClient(t, Config{Allow: loopback, Lookup: func(_ context.Context, family Family, _ string) ([]netip.Addr, error) {
		if family == IPv6 {
			return nil, nil
		}
		return addrs, nil
	}})
	c.pool.close() // so that no connection is kept
	url := "http://many.test:" + p.port
	_, err := fetch(t, c, url)
	wantFailure(t, err, cloud.CauseUnreachable, "refused") // by the first sixteen
	wantBody(t, c, url, "ok")

	first := listenAt(t, "127.0.0.80:"+p.port, ok)
	wantBody(t, c, url, "ok")
	if n := first.opened.Load(); n != 0 {
		t.Errorf("the name's first address was tried before the one that had worked")
	}
	p.Close()
	wantBody(t, c, url, "ok")
}

func TestFamilyWhoseLookupHangsHoldsUpNothing(t *testing.T) {
	p := newPeer(t, "127.0.0.1", ok)
	for _, order := range [][2]Family{{IPv4, IPv6}, {IPv6, IPv4}} {
		c := newClient(t, Config{Lookup: func(ctx context.Context, family Family, name string) ([]netip.Addr, error) {
			if family == IPv6 {
				<-ctx.Done()
				if !errors.Is(ctx.Err(), context.Canceled) {
					t.Error("the request waited until the lookup timed out")
				}
			}
			return lookUpInName(ctx, family, name)
		}})
		c.dialer.families = order
		wantBody(t, c, "http://"+siteName+":"+p.port, "ok")
	}
}
