//go:build !unix

package outbound

// hasInput can't look at a socket here. A closed connection is then found out by the read that follows the request.
func hasInput(uintptr) bool { return false }
