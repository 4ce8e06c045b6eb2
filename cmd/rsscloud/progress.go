package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// A progress draws a progress bar if its output is a terminal, and otherwise writes nothing.
type progress struct {
	out         io.Writer
	label       string
	done, total int64
	shown       int64 // the percentage on the screen, or -1 if no bar is there
}

func newProgress(out io.Writer, label string, total int64) *progress {
	file, isFile := out.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		total = 0
	}
	return &progress{out: out, label: label, total: total, shown: -1}
}

func (p *progress) add(n int) {
	if p.total == 0 {
		return
	}
	const width = 40
	p.done += int64(n)
	if percent := min(100*p.done/p.total, 100); percent != p.shown {
		p.shown = percent
		fmt.Fprintf(p.out, "\r%-8s [%-*s] %3d%%", p.label, width, strings.Repeat("=", int(percent*width/100)), percent)
	}
}

func (p *progress) clear() {
	if p.shown >= 0 {
		p.shown = -1
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}

// A trackedReader advances a progress bar as it reads, and fails once its context has ended.
type trackedReader struct {
	ctx context.Context
	io.Reader
	*progress
}

func (r trackedReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.Reader.Read(p)
	r.add(n)
	return n, err
}
