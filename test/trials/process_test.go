//go:build trials && linux

package trials

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// program returns the path of rsscloud, built from this tree on first use.
var program func() (string, error)

func TestMain(m *testing.M) {
	flag.Parse()
	dir, err := os.MkdirTemp("", "rsscloud-trials-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	program = sync.OnceValues(func() (string, error) {
		if *cloudProfile != "" {
			return buildWithProfiler(dir)
		}
		return build(dir)
	})
	m.Run()
}

func build(dir string, flags ...string) (string, error) {
	path := filepath.Join(dir, "rsscloud")
	args := slices.Concat([]string{"build", "-buildvcs=false", "-ldflags=-w", "-o", path}, flags, []string{"rsscloud/cmd/rsscloud"})
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return path, nil
}

// A setup is how a cloud is started. The zero value is this tree's program, with --local.
type setup struct {
	program string
	under   []string // a command that execs the rest of its arguments, such as prlimit
	flags   []string
	limited bool // the limits for each address apply to loopback too
}

var fewFiles = []string{"prlimit", "--nofile=1024"}

// A process is a running cloud.
type process struct {
	tb    testing.TB
	cmd   *exec.Cmd
	log   string
	ready time.Duration // from its start until it was listening
	ended bool
}

// start runs the world's cloud until it is killed or the trial ends.
func (w *world) start(s setup) *process {
	w.tb.Helper()
	p, err := w.launch(s)
	must(w.tb, err)
	return p
}

// launch is the one place where a cloud's process is started.
func (w *world) launch(s setup) (_ *process, err error) {
	if s.program == "" {
		s.program, err = program()
		must(w.tb, err)
	}
	access := "--local"
	if s.limited {
		access = "--allow-net=127.0.0.0/8"
	}
	args := slices.Concat(s.under, []string{s.program, "serve", "--listen", w.addr.String(), "--data", w.data, access}, s.flags)
	p := &process{tb: w.tb, cmd: exec.Command(args[0], args[1:]...), log: filepath.Join(w.tb.TempDir(), "log")}
	p.cmd.Env = append(os.Environ(), "RSSCLOUD_POLL=0") // unless a flag says otherwise: a seeded feed's first poll is a change
	p.cmd.Env = append(p.cmd.Env, "TRIAL_CPU_PROFILE="+*cloudProfile)
	log, err := os.Create(p.log)
	must(w.tb, err)
	defer log.Close()
	greeting, out, err := os.Pipe()
	must(w.tb, err)
	p.cmd.Stdout = out
	p.cmd.Stderr = log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := time.Now()
	err = p.cmd.Start()
	out.Close()
	must(w.tb, err)
	w.tb.Cleanup(func() {
		if !p.ended && w.tb.Failed() {
			w.tb.Logf("the end of the cloud's log:\n%s", p.logTail())
		}
		p.kill()
	})

	must(w.tb, greeting.SetReadDeadline(started.Add(patience)))
	_, err = bufio.NewReader(greeting).ReadString('\n')
	p.ready = time.Since(started)
	go func() {
		_, _ = io.Copy(io.Discard, greeting)
		greeting.Close()
	}()
	if err != nil {
		p.ended = true
		defer time.AfterFunc(patience, func() { _ = p.cmd.Process.Kill() }).Stop()
		return nil, errors.Join(p.cmd.Wait(), fmt.Errorf("the cloud did not start: %s", p.logTail()))
	}
	return p, nil
}

// kill is kill -9. It fails the trial if the process had already died.
func (p *process) kill() {
	if p.ended {
		return
	}
	if *cloudProfile != "" {
		p.endWithProfile()
		return
	}
	p.end(syscall.SIGKILL)
	if status := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL {
		p.tb.Errorf("the cloud died by itself (%s):\n%s", p.cmd.ProcessState, p.logTail())
	}
}

func (p *process) end(signal os.Signal) {
	p.ended = true
	_ = p.cmd.Process.Signal(signal)
	_ = p.cmd.Wait() // it reports the signal
}

// goroutines ends the process, and counts them in the dump with which it goes.
func (p *process) goroutines() int {
	p.end(syscall.SIGQUIT)
	return len(regexp.MustCompile(`(?m)^goroutine \d+ `).FindAllIndex(p.read(p.log), -1))
}

func (p *process) logged(text string) bool { return bytes.Contains(p.read(p.log), []byte(text)) }

func (p *process) logTail() []byte {
	log := p.read(p.log)
	return log[max(0, len(log)-3000):]
}

func (p *process) read(path string) []byte {
	text, err := os.ReadFile(path)
	if err != nil {
		p.tb.Error(err)
	}
	return text
}

func (p *process) proc(name string) string {
	return fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, name)
}

// status returns the number in a line of /proc/PID/status.
func (p *process) status(name string) float64 {
	found := numbers(regexp.MustCompile(name+`:\s+(\d+)`), p.read(p.proc("status")))
	if len(found) == 0 {
		p.tb.Errorf("the cloud's process has no %s", name)
		return 0
	}
	return float64(found[0])
}

func (p *process) residentMB() float64 { return p.status("VmRSS") * 1024 / 1e6 }
func (p *process) peakMB() float64     { return p.status("VmHWM") * 1024 / 1e6 }

func (p *process) openFiles() int {
	files, err := os.ReadDir(p.proc("fd"))
	if err != nil {
		p.tb.Error(err)
	}
	return len(files)
}

// cpu is the processor time used so far.
func (p *process) cpu() time.Duration {
	used, _ := cpuOf(procStat(p.proc("stat")))
	return used
}

// procStat returns the fields of a proc_pid_stat(5) from the state on, or nil if the process has gone.
func procStat(path string) []string {
	stat, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	return strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
}

// cpuOf adds up utime and stime, and cutime and cstime, which are in hundredths of a second.
func cpuOf(stat []string) (own, endedChildren time.Duration) {
	field := func(i int) time.Duration {
		ticks, _ := strconv.Atoi(stat[i])
		return time.Duration(ticks) * 10 * time.Millisecond
	}
	return field(11) + field(12), field(13) + field(14)
}

func fileSize(tb testing.TB, path string) int64 {
	info, err := os.Stat(path)
	must(tb, err)
	return info.Size()
}
