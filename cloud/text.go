package cloud

import "strings"

// Clip returns valid UTF-8 of at most n bytes, which shares no memory with s.
func Clip(s string, n int) string {
	return strings.Clone(strings.ToValidUTF8(s[:min(len(s), n)], ""))
}
