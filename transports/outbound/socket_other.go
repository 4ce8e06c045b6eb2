//go:build !unix

package outbound

import "runtime"

// hasInput can't look at a socket here. A closed connection is then found out by the read that follows the request.
func hasInput(uintptr) bool { return false }

// A networkPoller can only let the goroutines that are ready run first, because pipes are not polled here.
type networkPoller struct{}

func (networkPoller) awaitPoll() { runtime.Gosched() }
func (networkPoller) close()     {}
