//go:build unix

package outbound

import (
	"os"
	"syscall"
)

// hasInput reports whether a socket has been closed by the other side, or has data waiting. It may consume a byte.
func hasInput(fd uintptr) bool {
	var first [1]byte
	_, err := syscall.Read(int(fd), first[:]) // Go's sockets do not block
	return err != syscall.EAGAIN
}

// A networkPoller waits for the runtime to look at the network, by waiting for a byte that it has sent itself through
// a pipe. It is for one goroutine at a time.
type networkPoller struct {
	from, to *os.File // nil until they are needed
}

// awaitPoll returns once the goroutines that were ready have run, and those that the network has woken are ready too.
// If the process has no files to spare for the pipe, it returns at once.
func (p *networkPoller) awaitPoll() {
	if p.from == nil {
		from, to, err := os.Pipe()
		if err != nil {
			return
		}
		p.from, p.to = from, to
	}
	pipe, _ := p.from.SyscallConn() // fails only for a nil file
	sent := false
	_ = pipe.Read(func(fd uintptr) (done bool) {
		if sent {
			return hasInput(fd)
		}
		_, err := p.to.Write([]byte{0})
		sent = true
		return err != nil
	})
}

func (p *networkPoller) close() {
	if p.from != nil {
		p.from.Close()
		p.to.Close()
	}
}
