//go:build trials && linux

package trials

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"rsscloud/cloud"
)

// room is what a filling disk has left: enough for a few commits, and then for part of one.
const room = 300 << 10

// A diskFault prepares a world. It returns what makes the writes of a running cloud fail, which returns what mends them.
type diskFault func(*testing.T, *world) (impose func(*process) (mend func()))

func TestDiskFault(t *testing.T) {
	t.Parallel()
	faults := map[string]diskFault{"full": fullDisk, "file size limit": sizeLimit(true), "no write succeeds": sizeLimit(false)}
	for name, fault := range faults {
		t.Run(name+"/mended", func(t *testing.T) { testDiskFault(t, fault, false) })
		t.Run(name+"/killed and mended", func(t *testing.T) { testDiskFault(t, fault, true) })
	}
}

func testDiskFault(t *testing.T, fault diskFault, kill bool) {
	w := newWorld(t)
	impose := fault(t, w)
	away := w.newHost()
	feeds, readers := w.newFeeds(40, w.newHosts(4), len(protocols), []*host{away})
	w.seed(readers)
	p := w.start(setup{})
	w.announceAll(feeds, 4)

	// Nobody can be told while the disk is bad, so whatever is acknowledged has to be remembered.
	away.become(hanging)
	acknowledged := func(err error) bool {
		if r, ok := errors.AsType[*refusal](err); err != nil && (!ok || !r.sheds()) {
			t.Fatalf("got %v, want success or 503 with Retry-After", err)
		}
		return err == nil
	}
	var mend func()
	var promised []*feed
	var joined []*reader
	present := w.newHost()
	refused := 0
	for i, f := range feeds {
		if i == 3 {
			mend = impose(p)
		}
		f.change()
		if acknowledged([]func(*feed) error{w.ping, w.publish}[i%2](f)) {
			promised = append(promised, f)
		} else {
			refused++
		}
		// WebSub is left out, as its answer does not say when the subscription starts.
		r := w.newReader(w.newFeed(f.host), present, []cloud.Protocol{cloud.REST, cloud.XMLRPC, cloud.PuSH}[i%3])
		if acknowledged(w.subscribe(r)) {
			joined = append(joined, r)
		}
	}
	if refused == 0 || len(joined) == len(feeds) {
		t.Fatalf("%d pings and %d subscriptions were refused, want some of each", refused, len(feeds)-len(joined))
	}

	if kill {
		p.kill()
		mend()
		w.start(setup{})
	} else {
		mend()
	}
	away.become(up)
	eventually(t, "every acknowledged change is told", func() bool {
		return !slices.ContainsFunc(readers, func(r *reader) bool { return slices.Contains(promised, r.feed) && !r.current() })
	})
	for _, r := range joined {
		feeds = append(feeds, r.feed)
	}
	w.announceAll(feeds, 4)
}

// mountSmallDisk moves the world's data to a file system of its own.
func mountSmallDisk(t *testing.T, w *world) (dir string) {
	dir = t.TempDir()
	err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=64m")
	if errors.Is(err, os.ErrPermission) && os.Getenv("CI") == "" {
		t.Skip("mounting needs root")
	}
	must(t, err)
	t.Cleanup(func() { must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	w.data = filepath.Join(dir, "rsscloud.db")
	return dir
}

func fullDisk(t *testing.T, w *world) func(*process) func() {
	filler := filepath.Join(mountSmallDisk(t, w), "filler")
	return func(*process) func() {
		if err := os.WriteFile(filler, make([]byte, 64<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk: got %v, want ENOSPC", err)
		}
		must(t, os.Truncate(filler, fileSize(t, filler)-room))
		return func() { must(t, os.Remove(filler)) }
	}
}

// sizeLimit needs no root. Without room it stands for a disk that turns read-only, which no remount can do to open files.
func sizeLimit(withRoom bool) diskFault {
	return func(t *testing.T, w *world) func(*process) func() {
		return func(p *process) func() {
			var old unix.Rlimit
			must(t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, nil, &old))
			limit := unix.Rlimit{Max: old.Max}
			if withRoom {
				limit.Cur = uint64(fileSize(t, w.data+"-wal") + room)
			}
			must(t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil))
			return func() {
				if !p.ended {
					must(t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &old, nil))
				}
			}
		}
	}
}

func TestReadOnlyDiskStopsTheStartAndLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	dir := mountSmallDisk(t, w)
	away := w.newHost()
	feeds, readers := w.newFeeds(1, w.newHosts(1), len(protocols), []*host{away})
	w.seed(readers)
	p := w.start(setup{})
	away.become(refusing)
	feeds[0].change()
	must(t, w.ping(feeds[0]))
	p.kill()

	remount := func(flags uintptr) {
		// A child that another test is starting holds the files that were open at its fork.
		eventually(t, "the disk is remounted", func() bool { return syscall.Mount("", dir, "", syscall.MS_REMOUNT|flags, "") == nil })
	}
	remount(syscall.MS_RDONLY)
	w.mustNotStart("readonly")
	remount(0)
	away.become(up)
	w.start(setup{})
	w.awaitCurrent(readers)
}

func TestSecondProcessOnTheSameFileIsRefused(t *testing.T) {
	t.Parallel()
	w, second := newWorld(t), newWorld(t)
	feeds, readers := w.newFeeds(1, w.newHosts(1), len(protocols), w.newHosts(1))
	w.seed(readers)
	w.start(setup{})
	second.data = w.data
	second.mustNotStart("in use by another rsscloud")
	w.announceAll(feeds, 1)
}

func (w *world) mustNotStart(cause string) {
	w.tb.Helper()
	if _, err := w.launch(setup{}); err == nil || !strings.Contains(err.Error(), cause) {
		w.tb.Fatalf("starting the cloud: got %v, want an error that says %q", err, cause)
	}
}
