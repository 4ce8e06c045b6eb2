//go:build unix

package outbound

import "syscall"

// hasInput reports whether a socket has been closed by the other side, or has data waiting. It may consume a byte.
func hasInput(fd uintptr) bool {
	var first [1]byte
	_, err := syscall.Read(int(fd), first[:]) // Go's sockets do not block
	return err != syscall.EAGAIN              //nolint:errorlint // it is a bare Errno
}
