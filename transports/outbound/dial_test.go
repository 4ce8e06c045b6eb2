package outbound

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"rsscloud/cloud"
)

func TestBoundedRaceCancelsItsOldestAttemptForTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const last = maxAddresses - 1
		// Of the spare sockets, one more than the race needs is left for it to take wrongly.
		spare := semaphore.NewWeighted(maxAddressesAtOnce)
		r := race[int]{alternatives: maxAddresses, maxRunning: maxAddressesAtOnce, delay: nextAddressAfter, spare: spare}
		var running atomic.Int64
		r.try = func(ctx context.Context, i int) (int, error) {
			defer running.Add(-1)
			if n := running.Add(1); n > maxAddressesAtOnce {
				t.Errorf("%d attempts run at once", n)
			}
			if i == last {
				return i, nil
			}
			<-ctx.Done()
			return 0, ctx.Err()
		}
		start := time.Now()
		got, err := r.run(t.Context())
		if took := time.Since(start); got != last || err != nil || took != last*nextAddressAfter {
			t.Errorf("got %d, %v after %v", got, err, took)
		}
	})
}

func TestDroppedQueryDelaysOnlyANameThatHasNoOtherAnswer(t *testing.T) {
	for name, test := range map[string]struct {
		ipv4   []netip.Addr
		cause  cloud.Cause
		waited time.Duration
	}{
		"a barred address": {oldAddress, cloud.CauseBlocked, otherFamilyWait},
		"no address":       {nil, cloud.CauseUnreachable, lookupTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newClient(t, Config{Lookup: func(ctx context.Context, family Family, _ string) ([]netip.Addr, error) {
				if family == IPv4 {
					return test.ipv4, nil
				}
				<-ctx.Done()
				return nil, ctx.Err()
			}})
			c.dialer.families = [2]Family{IPv4, IPv6}
			start := time.Now()
			_, err := fetch(t, c, "http://blog.test")
			wantFailure(t, err, test.cause, "")
			if waited := time.Since(start); waited != test.waited {
				t.Errorf("with %s the request waited %v, want %v", name, waited, test.waited)
			}
		})
	}
}

func TestWaitForAHandshakeIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newHandshakeQueue()
		q.turn <- struct{}{} // the queue never moves
		start := time.Now()
		err := q.wait(t.Context(), 5*time.Second)
		if waited := time.Since(start); err != nil || waited != 5*time.Second {
			t.Errorf("got %v after %v", err, waited)
		}
	})
}

// timeToDeadline is how long a context has left.
func timeToDeadline(ctx context.Context) time.Duration {
	deadline, _ := ctx.Deadline()
	return time.Until(deadline)
}

func TestLookupGetsItsWholeTimeOnceTheOldAddressFailsInTLS(t *testing.T) {
	root := newRoot(t, year)
	trust, _ := root.trust()
	p := newSecurePeer(t, new(tls.Config), root.issue(t, otherName, year).chain())
	now := new(clock)
	var allowed atomic.Int64
	c := newClient(t, Config{TLS: trust, Now: now.now, Lookup: func(ctx context.Context, family Family, name string) ([]netip.Addr, error) {
		if family == IPv4 {
			allowed.Store(int64(timeToDeadline(ctx)))
		}
		return lookUpInName(ctx, family, name)
	}})
	for range 2 {
		_, err := fetch(t, c, p.url(siteName))
		wantFailure(t, err, cloud.CauseTLS, "another name")
		now.advance(time.Minute)
	}
	if got := time.Duration(allowed.Load()); got <= refreshTimeout {
		t.Errorf("the second lookup had only %v", got)
	}
}

func TestLookupOfTheProxyGetsItsWholeTime(t *testing.T) {
	proxy := newPeer(t, "127.0.0.1", tunnels(make(chan string, 2)))
	site := newPeer(t, "127.0.0.1", ok)
	lookup := func(ctx context.Context, family Family, name string) ([]netip.Addr, error) {
		if left := timeToDeadline(ctx); left < lookupTimeout/2 {
			t.Errorf("the lookup of %s had only %v", name, left)
		}
		return lookUpInName(ctx, family, name)
	}
	for _, url := range []string{site.URL, "http://" + otherName + ":" + site.port} {
		c := newClient(t, Config{Lookup: lookup, Proxy: proxyAt(t, "http://"+siteName+":"+proxy.port, "u:p@")})
		wantBody(t, c, url, "ok")
	}
}

func TestChainOfRedirectsHasOneDeadline(t *testing.T) {
	p := newPeer(t, "127.0.0.1", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://silent.test", http.StatusFound)
	})
	c := newClient(t, Config{Lookup: func(ctx context.Context, _ Family, _ string) ([]netip.Addr, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}})
	c.timeout = 400 * time.Millisecond // connecting keeps its usual time
	start := time.Now()
	_, err := fetch(t, c, p.URL)
	wantFailure(t, err, cloud.CauseTimeout, "timed out")
	if took := time.Since(start); took >= lookupTimeout {
		t.Errorf("the fetch took %v", took)
	}
}
