//go:build !unix

package server

// fileLimit is how many sockets to plan for where the system sets no limit.
func fileLimit() int { return 1 << 16 }
