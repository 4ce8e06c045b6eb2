package cloud

import (
	"errors"
	"strings"
	"time"
	"unicode"
)

// ImportedBy stands where a caller's network would, for the feeds that an import made wanted.
const ImportedBy = "import"

// An Import is a subscription whose callback gave its consent to another cloud.
type Import struct {
	Lease
	Expires time.Time
	// The least that the feed's fields of these names must be.
	BodyUntil, EntriesUntil time.Time
}

// NewImport checks a subscription by the same rules as a registration. Its error messages come from a small fixed
// set, so an import can count them by kind.
func NewImport(s Subscription, expires, now time.Time) (Import, error) {
	s.Topic, s.Callback = strings.TrimSpace(s.Topic), strings.TrimSpace(s.Callback)
	feedURL, feedErr := ParseURL(s.Topic)
	_, callbackErr := ParseURL(s.Callback)
	switch {
	case s.Protocol < REST || s.Protocol > SuperfeedrJSON:
		return Import{}, errors.New("the protocol is unknown")
	case feedErr != nil:
		return Import{}, errors.New("the feed's URL " + feedErr.Error())
	case callbackErr != nil:
		return Import{}, errors.New("the callback " + callbackErr.Error())
	case len(s.Procedure) > MaxProcedure || strings.ContainsFunc(s.Procedure+s.Hub, unicode.IsControl):
		return Import{}, errors.New("the procedure is too long, or holds a control character")
	case expires.IsZero():
		return Import{}, errors.New("the lease has no end")
	case !expires.After(now):
		return Import{}, errors.New("the lease has run out")
	}
	in := Import{Lease: Lease{Subscription: s, FeedURL: feedURL, Alias: FeedAlias(feedURL)}, Expires: expires}
	in.BodyUntil, in.EntriesUntil = s.Protocol.ContentNeededUntil(expires)
	return in, nil
}

// ImportCounts say what became of Imports.
type ImportCounts struct {
	Added    int // new here, or lapsed here
	Extended int // here on the same terms, with a lease that ended sooner
	Kept     int // here already, and left as they were
}
