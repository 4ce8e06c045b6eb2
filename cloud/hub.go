package cloud

import (
	"slices"
	"strings"
	"time"
	"unicode"
)

// A Hub is a publisher's branded hub: this cloud under another host name, for some topics only. A nil Hub stands for
// the cloud itself, which covers all topics.
type Hub struct {
	Name    string
	Host    string   // in lower-case ASCII, without a port
	Topics  []string // canonical URL prefixes
	Secret  string   // the key that signs its fat pings
	Created time.Time
	URL     string // its Host with the scheme and port of the public URL; the store leaves this empty
}

// Covers reports whether a canonical URL is among the hub's topics. A prefix that ends in a letter or a digit must match
// a whole segment, so /ann does not cover /anna.
func (h *Hub) Covers(url string) bool {
	return h == nil || slices.ContainsFunc(h.Topics, func(prefix string) bool {
		rest, ok := strings.CutPrefix(url, prefix)
		if !ok || rest == "" {
			return ok
		}
		last := rune(prefix[len(prefix)-1])
		endsInWord := unicode.IsLetter(last) || unicode.IsDigit(last)
		return !endsInWord || strings.ContainsRune("/?&", rune(rest[0]))
	})
}

// Admits refuses URLs that are valid but not among the hub's topics.
func (h *Hub) Admits(urls ...string) error {
	if h == nil {
		return nil
	}
	for _, raw := range urls {
		if url, err := ParseURL(raw); err == nil && !h.Covers(url) {
			return Errorf(Forbidden, "the hub %s serves only the feeds under %s", h.Name, strings.Join(h.Topics, " and "))
		}
	}
	return nil
}
