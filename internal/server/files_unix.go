//go:build unix

package server

import "syscall"

// fileLimit is how many files the process may have open. Go has already raised it as far as it can.
func fileLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 1024
	}
	return int(min(limit.Cur, 1<<20))
}
