package cloud

import (
	"strings"

	"github.com/zeebo/xxh3"
)

// An Alias is a key under which pings reach a feed. It is a weak hash. An alias passes on only the ping and never any
// content, so a collision costs one needless check.
type Alias int64

// Twin returns what a canonical URL has in common with the URLs that differ from it only in the scheme, in "www." or in
// a final slash.
func Twin(canonical string) string {
	host, rest := SplitURL(canonical)
	path, query, _ := strings.Cut(rest, "?")
	return strings.TrimPrefix(host, "www.") + strings.TrimSuffix(path, "/") + "?" + query
}

// FeedAlias returns the key of the pings for a feed's URL.
func FeedAlias(canonical string) Alias { return Alias(xxh3.HashString(Twin(canonical))) }

// SiteAlias returns the key of the weblog pings for a site's URL.
func SiteAlias(canonical string) Alias { return Alias(xxh3.HashStringSeed(Twin(canonical), 1)) }
