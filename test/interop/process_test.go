//go:build interop

package interop

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It is only ever used up by a test that fails.
const patience = 45 * time.Second

// A process is a server that runs until its test ends.
type process struct {
	t      *testing.T
	name   string
	pid    int
	exited chan struct{}
	wrote  chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

// command leaves out the caller's environment, whose proxies and settings could lead a peer off this machine.
func command(ctx context.Context, dir, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "LANG=C.UTF-8"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // with its workers
	return cmd
}

// start runs a server in dir. Its output is shown if the test fails.
func start(t *testing.T, dir, name string, args ...string) *process {
	t.Helper()
	p := &process{t: t, name: filepath.Base(name), exited: make(chan struct{}), wrote: make(chan struct{}, 1)}
	cmd := command(t.Context(), dir, name, args...)
	cmd.Stdout, cmd.Stderr = p, p
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v (.ci/install installs the peers)", err)
	}
	p.pid = cmd.Process.Pid
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // always killed
	}()
	t.Cleanup(func() {
		<-p.exited
		if t.Failed() {
			t.Logf("output of %s:\n%s", p.name, p)
		}
	})
	return p
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case p.wrote <- struct{}{}:
	default:
	}
	return p.output.Write(b)
}

func (p *process) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// await waits until the output so far matches pattern, and returns the submatches.
func (p *process) await(pattern string) []string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	timeout := time.After(patience)
	for alive := true; ; {
		if match := re.FindStringSubmatch(p.String()); match != nil {
			return match
		}
		if !alive {
			p.t.Fatalf("%s ended without printing %s (.ci/install installs the peers)", p.name, pattern)
		}
		select {
		case <-p.wrote:
		case <-p.exited:
			alive = false
		case <-timeout:
			p.t.Fatalf("%s never printed %s", p.name, pattern)
		}
	}
}

// run runs a program in dir to its end, and returns what it printed.
func run(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := command(ctx, dir, name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v (.ci/install installs the peers)\n%s%s", cmd, err, out, &stderr)
	}
	return string(bytes.TrimSpace(out))
}

// receive waits for the next value on c.
func receive[T any](t *testing.T, c <-chan T, what string) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}

// eventually polls, for the few states that no signal announces.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// freeAddress is for servers that must be told their port.
func freeAddress(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer l.Close()
	return l.Addr().String()
}

func awaitListener(t *testing.T, network, address string) {
	t.Helper()
	eventually(t, "a listener at "+address, func() bool {
		conn, err := net.Dial(network, address)
		return err == nil && conn.Close() == nil
	})
}

type page struct {
	status int
	header http.Header
	body   string
}

func get(t *testing.T, url string, header http.Header) page {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	check(t, err)
	if header != nil {
		req.Header = header
	}
	resp, err := (&http.Client{Timeout: patience}).Do(req)
	check(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(t, err)
	return page{resp.StatusCode, resp.Header, string(body)}
}

// script is the absolute path of a file in testdata.
func script(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	check(t, err)
	return path
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o644))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
