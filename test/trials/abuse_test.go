//go:build trials && linux

package trials

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rsscloud/cloud"
)

// capacity is the cloud's limit of calls in progress.
const capacity = 512

func TestTricklingClientsHoldUpNobodyAndAreDropped(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	feeds, readers := w.newFeeds(4, w.newHosts(1), len(protocols), w.newHosts(1))
	w.seed(readers)
	w.start(setup{})

	starts := []string{
		"POST /ping HTTP/1.1\r\nHost: cloud\r\nX-Slow: ",
		"POST /ping HTTP/1.1\r\nHost: cloud\r\nContent-Length: 100000\r\n\r\nurl=",
		"POST /RPC2 HTTP/1.1\r\nHost: cloud\r\nTransfer-Encoding: chunked\r\n\r\nffff\r\n<methodCall>",
	}
	var tricklers sync.WaitGroup
	var open atomic.Int64
	defer tricklers.Wait()
	for i := range 2 * capacity {
		conn, err := net.Dial("tcp", w.addr.String())
		must(t, err)
		_, err = io.WriteString(conn, starts[i%len(starts)])
		must(t, err)
		open.Add(1)
		tricklers.Go(func() {
			defer open.Add(-1)
			if answer, dropped := trickle(conn); !dropped || strings.HasPrefix(answer, "HTTP/1.1 2") {
				t.Errorf("a trickling client got %q (dropped: %t), want to be refused and dropped", answer, dropped)
			}
		})
	}
	w.announceAll(feeds, 1)
	if open.Load() == 0 {
		t.Error("others were served only once the trickling clients had gone")
	}
}

// trickle sends a byte a second, until the connection ends or patience does.
func trickle(conn net.Conn) (answer string, dropped bool) {
	defer conn.Close()
	for start := time.Now(); time.Since(start) < patience; {
		_, _ = conn.Write([]byte("a")) // the read says whether it has ended
		_ = conn.SetReadDeadline(time.Now().Add(time.Second))
		part, err := io.ReadAll(conn)
		answer += string(part)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return answer, true
		}
	}
	return answer, false
}

func TestEndlessFeedsAndGzipBombsAreCutOff(t *testing.T) {
	t.Parallel()
	entries := archiveOf(1 << 20)
	packed := gzipped(t, entries)
	w := newWorld(t)
	endlessly := func(encoding string, part []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", encoding)
			for {
				if _, err := w.Write(part); err != nil {
					return
				}
			}
		}
	}
	w.mux.Handle("/endless/", endlessly("identity", entries))
	w.mux.Handle("/endless-gzip/", endlessly("gzip", packed))
	bomb := bytes.Repeat(packed, 200) // the members of a gzip file unpack as one
	w.mux.HandleFunc("/bomb/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Write(bomb)
	})

	origins, hosts := w.newHosts(4), w.newHosts(1)
	feeds, readers := w.newFeeds(4, origins, len(protocols), hosts)
	oversized, oversizedReaders := w.newFeeds(12, origins, len(protocols), hosts)
	for i, f := range oversized {
		f.url = f.host.url([]string{"/endless/", "/endless-gzip/", "/bomb/"}[i%3] + f.id)
		f.change()
	}
	w.seed(append(readers, oversizedReaders...))
	p := w.start(setup{flags: []string{"--max-feed", "8MiB"}})

	must(t, each(len(oversized), len(oversized), func(i int) error { return w.publish(oversized[i]) }))
	w.announceAll(feeds, 1)
	for _, f := range oversized {
		eventually(t, f.url+" is found too large", func() bool {
			history, err := w.history(f.url)
			return err == nil && strings.Contains(history, string(cloud.CauseTooLarge))
		})
	}
	for _, r := range oversizedReaders {
		if r.has.Load() > 0 {
			t.Errorf("a subscriber was told of %s, which was never read", r.feed.url)
		}
	}
	// Holding each up to the limit would take 100 MB.
	if peak := p.peakMB(); peak > 90 {
		t.Errorf("the cloud took %.0f MB", peak)
	}
}

func gzipped(tb testing.TB, text []byte) []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(text)
	must(tb, errors.Join(err, packer.Close()))
	return packed.Bytes()
}

func TestOverloadIsShedAndPasses(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	origins := w.newHosts(64)
	feeds, readers := w.newFeeds(5*capacity, origins, 1, w.newHosts(8))
	w.seed(readers)
	w.start(setup{})

	// While origins hang, each ping holds its place for a second. All ping again and again until plenty are shed.
	for _, h := range origins {
		h.become(hanging)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var shed atomic.Int64
	accepted := make([]bool, len(feeds))
	must(t, each(len(feeds), len(feeds), func(i int) error {
		feeds[i].change()
		for {
			err := []func(*feed) error{w.ping, w.publish}[i%2](feeds[i])
			if r, ok := errors.AsType[*refusal](err); ok && r.sheds() {
				shed.Add(1)
				pause(ctx, time.Second)
			} else if err != nil {
				return err
			}
			accepted[i] = accepted[i] || err == nil
			if shed.Load() >= capacity || ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}))

	for _, h := range origins {
		h.become(up)
	}
	var promised []*reader
	for i, r := range readers {
		if accepted[i] {
			promised = append(promised, r)
		}
	}
	t.Logf("%d feeds had a ping accepted; %d pings were shed", len(promised), shed.Load())
	if len(promised) == 0 {
		t.Fatal("an overloaded cloud accepted nothing")
	}
	w.awaitCurrent(promised)
	w.announceAll(feeds[:capacity], 16)
}
