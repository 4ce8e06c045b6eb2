package cloud

import (
	"regexp"
	"time"
)

// HostedPath is where hosted feeds are, under the cloud's public URL.
const HostedPath = "/hosted/"

var hostedName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// IsHostedName reports whether a hosted feed may have this name.
func IsHostedName(name string) bool { return hostedName.MatchString(name) }

// A HostedFeed is a feed whose only copy is in the store.
type HostedFeed struct {
	Name        string
	Upload      string // the store's name for its present bytes
	Size        int
	ContentType string // as it was uploaded
	By          string // the name of the token
	At          time.Time
	// URL is where the feed was served at its last upload, and Version is its version at that URL.
	URL     string
	Version int64
}

// An Upload replaces a hosted feed in the commit of a Check.
type Upload struct {
	HostedFeed
	Bytes []byte // as the publisher sent them
}
