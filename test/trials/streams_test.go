//go:build trials && linux

package trials

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// onOwnCore moves this process to one core until the trial ends, and returns a setup that gives the cloud another.
func onOwnCore(b *testing.B, flags ...string) setup {
	var set unix.CPUSet
	must(b, unix.SchedGetaffinity(0, &set))
	if _, err := exec.LookPath("taskset"); err != nil || set.Count() < 2 {
		b.Skip("this needs two cores and taskset")
	}
	var cpus []string
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, strconv.Itoa(cpu))
		}
	}
	move := func(cpus ...string) {
		// It fails if a thread ends meanwhile, having moved the others.
		_ = exec.Command("taskset", "--all-tasks", "--pid", "--cpu-list", strings.Join(cpus, ","), strconv.Itoa(os.Getpid())).Run()
	}
	_, err := program()
	must(b, err)
	move(cpus[1:]...)
	b.Cleanup(func() { move(cpus...) })
	return setup{under: []string{"taskset", "--cpu-list", cpus[0]}, flags: flags}
}

// request sends a GET on a bare socket, which costs the load far less than a client of net/http would.
func (w *world) request(target string) (net.Conn, error) {
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) })
	}}
	conn, err := dialer.Dial("tcp", w.addr.String())
	if err != nil {
		return nil, err
	}
	upgrade := ""
	if strings.HasPrefix(target, "/ws") {
		upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
	}
	w.tb.Cleanup(func() { conn.Close() })
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: cloud\r\nUser-Agent: trials\r\nAccept: */*\r\n%s\r\n", target, upgrade)
	return conn, err
}

// readUntil returns when the kernel received the end of mark. One core takes longer to read and close 10,000 sockets
// than 10,000 clients would.
func readUntil(conn net.Conn, mark string) (arrived time.Time, err error) {
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err == nil {
		err = conn.SetReadDeadline(time.Now().Add(patience))
	}
	var all []byte
	chunk, control := make([]byte, 512), make([]byte, 64)
	for err == nil && !bytes.Contains(all, []byte(mark)) {
		var n, controls int
		var failure error
		err = raw.Read(func(fd uintptr) bool {
			n, controls, _, _, failure = unix.Recvmsg(int(fd), chunk, control, 0)
			return !errors.Is(failure, unix.EAGAIN)
		})
		if err != nil || n <= 0 {
			return arrived, fmt.Errorf("%w after %q", cmp.Or(err, failure, io.EOF), all)
		}
		all = append(all, chunk[:n]...)
		arrived = time.Now()
		if controls > 0 {
			var stamp unix.Timespec
			_, err = binary.Decode(control[unix.CmsgLen(0):], binary.NativeEndian, &stamp)
			arrived = time.Unix(stamp.Unix())
		}
	}
	return arrived, err
}

func awaitHeader(conn net.Conn) error {
	_, err := readUntil(conn, "\r\n\r\n")
	return err
}

func BenchmarkStreamsTenThousand(b *testing.B) {
	for _, route := range []string{"events", "ws", "poll"} {
		b.Run(route, func(b *testing.B) { tenThousand(b, route) })
	}
}

func tenThousand(b *testing.B, route string) {
	const streams, changes = 10_000, 5
	w := begin(b)
	p := w.start(onOwnCore(b))
	f := w.newFeed(w.newHost())
	target := "/" + route + "?timeout=300&url=" + url.QueryEscape(f.url)
	conns := make([]net.Conn, streams)
	before := p.residentMB()
	connect := func() {
		must(b, each(streams, 16, func(i int) (err error) {
			conns[i], err = w.request(target)
			if err != nil || route == "poll" {
				return err
			}
			return awaitHeader(conns[i])
		}))
		eventually(b, "the cloud is at rest", func() bool {
			cpu := p.cpu()
			time.Sleep(200 * time.Millisecond)
			return p.cpu() == cpu
		})
	}
	var took times
	var most float64
	for change := 1; change <= changes; change++ {
		if change == 1 || route == "poll" {
			connect()
		}
		most = max(most, p.residentMB())
		var last time.Time
		heard := make(chan error, 1)
		go func() {
			heard <- each(streams, 1, func(i int) error {
				arrived, err := readUntil(conns[i], `{"id":"`) // the last event has been read
				if arrived.After(last) {
					last = arrived
				}
				if route == "poll" {
					conns[i].Close()
				}
				return err
			})
		}()
		f.change()
		start := time.Now()
		must(b, w.ping(f))
		must(b, <-heard)
		took = append(took, last.Sub(start))
		time.Sleep(500 * time.Millisecond)
	}
	atMost("memory for each of 10,000, at its most", (max(most, p.residentMB())-before)*1000/streams, 20, " kB")
	figure("from the ping until all have the event", "%s", took)
	atMost("the worst of those", ms(slices.Max(took)), 250, " ms")
	if route == "poll" {
		connect()
	}
	figure("a stop with all of them open", "%.0f ms", ms(timed(func() { p.end(syscall.SIGTERM) })))
}

func BenchmarkStreamsFirehose(b *testing.B) {
	b.Run("atom", func(b *testing.B) { firehose(b, "/atom-stream.xml") })
	b.Run("events", func(b *testing.B) { firehose(b, "/events?entries=true") })
}

func firehose(b *testing.B, target string) {
	const perSecond, entriesEach, seconds, clients = 5000, 5, 10, 10
	const changes = perSecond * seconds / entriesEach
	w := begin(b)
	text := strings.Repeat("Some &lt;b&gt;news&lt;/b&gt; of the day. ", 24) // about 1 kB
	w.mux.Handle("/firehose/{id}", w.feeds.handler(func(f *feed, w http.ResponseWriter, _ *http.Request) {
		body := []byte(`<rss version="2.0"><channel><title>A blog</title><link>https://blog.example/</link>`)
		for i := range entriesEach {
			body = fmt.Appendf(body, `<item><title>Post~</title><link>https://blog.example/%d/%d</link><pubDate>Sat, 02 Jan 2027 09:00:00 GMT</pubDate>`+
				`<description>%s</description></item>`, f.version.Load(), i, text)
		}
		w.Write(append(body, "</channel></rss>"...))
	}))
	feeds, _ := w.newFeeds(1000, w.newHosts(100), 0, nil)
	for _, f := range feeds {
		f.url = f.host.url("/firehose/" + f.id)
	}
	p := w.start(onOwnCore(b, "--list-all"))
	open := func() net.Conn {
		conn, err := w.request(target)
		must(b, err)
		must(b, awaitHeader(conn))
		return conn
	}
	var reading sync.WaitGroup
	var lost atomic.Int64
	for range clients {
		conn := open()
		reading.Go(func() { lost.Add(int64(countEntries(b, conn, changes*entriesEach))) })
	}
	stalled := open()
	cpu := p.cpu()
	start := time.Now()
	must(b, each(changes, 64, func(i int) error {
		time.Sleep(time.Until(start.Add(time.Duration(i) * seconds * time.Second / changes)))
		feeds[i%len(feeds)].change()
		return w.ping(feeds[i%len(feeds)])
	}))
	behind := timed(reading.Wait)
	took := time.Since(start)
	figure("entries of 1 kB a second, to each of 10", "%.0f, of %d offered in changes of %d", changes*entriesEach/took.Seconds(), perSecond, entriesEach)
	figure("the last client's lag at the end", "%.0f ms", ms(behind))
	atMost("entries dropped for those 10", float64(lost.Load()), 0, "")
	figure("the cloud's core; its peak memory", "%.0f%% busy; %.0f MB", 100*(p.cpu()-cpu).Seconds()/took.Seconds(), p.peakMB())
	figure("the stalled client, once it reads", "is told that it missed %d, and sent the rest", countEntries(b, stalled, changes*entriesEach))
}

// countEntries reads until n entries have been sent or reported as missed, and returns how many were the latter.
func countEntries(b *testing.B, conn net.Conn, n int) (missed int) {
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	lines := bufio.NewScanner(conn)
	lines.Buffer(make([]byte, 256<<10), 1<<20)
	for n > 0 && lines.Scan() {
		if count, ok := bytes.CutPrefix(lines.Bytes(), []byte(`<sorryTooSlow youMissed="`)); ok {
			lost, _ := strconv.Atoi(string(bytes.TrimRight(count, `" />`)))
			n -= lost
			missed += lost
		}
		n -= bytes.Count(lines.Bytes(), []byte("~")) // it is in each title, and nowhere else
	}
	if n != 0 {
		b.Errorf("%d entries are unaccounted for: %v", n, lines.Err())
	}
	return missed
}
