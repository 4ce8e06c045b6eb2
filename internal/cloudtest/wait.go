package cloudtest

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Patience is how long anything is waited for. Only a failing test uses it up.
const Patience = time.Minute

// Eventually waits for a condition, where Drain can't be used because some work is being held up.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// A Gate holds requests until it is opened.
type Gate struct {
	Open func()

	t       testing.TB
	opened  chan struct{}
	arrived atomic.Int64
}

// NewGate returns a closed Gate.
func NewGate(t testing.TB) *Gate {
	g := &Gate{t: t, opened: make(chan struct{})}
	g.Open = sync.OnceFunc(func() { close(g.opened) })
	return g
}

// Hold is a Hook that lets a request have its usual answer once the gate is open, and none if its caller leaves first.
func (g *Gate) Hold(_ http.ResponseWriter, r *Request) bool { return !g.Pass(r.Context()) }

// Pass waits at the gate, and reports whether it opened before ctx ended.
func (g *Gate) Pass(ctx context.Context) bool {
	g.arrived.Add(1)
	select {
	case <-g.opened:
		return true
	case <-ctx.Done():
		return false
	}
}

// Arrived is the number of requests that have come to the gate.
func (g *Gate) Arrived() int { return int(g.arrived.Load()) }

// Await waits until n requests have come to the gate.
func (g *Gate) Await(n int) {
	g.t.Helper()
	Eventually(g.t, "requests to reach the gate", func() bool { return g.Arrived() >= n })
}

// A Log collects output.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Count returns the number of lines that hold all the parts.
func (l *Log) Count(parts ...string) (n int) {
	for line := range strings.Lines(l.String()) {
		if len(missing(line, parts)) == 0 {
			n++
		}
	}
	return n
}

func (l *Log) tail() string {
	text := l.String()
	return text[max(0, len(text)-3000):]
}

// Contains fails the test unless text holds all the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	if lacks := missing(text, parts); len(lacks) > 0 {
		t.Errorf("want %q in:\n%.2000s", lacks, text)
	}
}

// Lacks fails the test if text holds any of the parts.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("want no %q in:\n%.2000s", part, text)
		}
	}
}

func missing(text string, parts []string) (lacks []string) {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			lacks = append(lacks, part)
		}
	}
	return lacks
}
