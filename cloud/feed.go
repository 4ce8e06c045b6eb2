package cloud

import (
	"errors"
	"slices"
	"time"

	"rsscloud/discovery/feed"
	"rsscloud/discovery/memory"
)

// A Feed is a URL that the cloud watches.
type Feed struct {
	ID      int64 // zero if the cloud does not know it
	URL     string
	Version int64 // rises with each change, and by more than one if its entries fill several batches
	Snapshot
	Wanted   bool   // a subscription, a stream or a list asks for it
	WantedBy string // the network that made it wanted, if one did
	WantedAt time.Time
	Listing  Listing
	// Until these times, a change's body and its new entries are stored with it.
	BodyUntil, EntriesUntil time.Time
	ListingTime             time.Time // when a search of its host's home page was last scheduled
	// Warnings say what is ambiguous or wrong in its last copy, though no check failed for it. Each is a clause for people.
	Warnings []string
	CutSince time.Time // since when every copy has stopped before its end; zero if the last one was whole
}

// HasBaseline reports whether there is a version of the feed to compare the next fetch with.
func (f *Feed) HasBaseline() bool { return len(f.Digest) > 0 }

// A Snapshot is what is remembered of a feed's present version, to compare the next fetch with.
type Snapshot struct {
	Digest       []byte // empty while the feed has no baseline
	Kind         feed.Kind
	EntryDigests []byte    // eight bytes for each entry
	Pushed       []byte    // the entries from fat pings that no fetch has shown yet
	Remembered   bool      // the memory of its entries has seen this version
	FinalURL     string    // from which this copy came, if that was after a redirect
	AsOf         time.Time // when the origin made this copy
	AliasSum     int64     // the sum of its aliases, which shows when they change
	AdvertSum    int64     // a hash of the clouds and hubs that it advertises, for the same purpose
}

// A Check is one fetch of a feed and all that follows from it. The store saves it in one commit.
type Check struct {
	Feed   Feed // as it was before
	Record Record
	// Snapshot, if set, replaces the feed's, provided that the feed still has the version that was read. The version
	// rises if Record.Outcome is Changed.
	Snapshot *Snapshot
	Title    string
	Aliases  []Alias // if set, they replace the feed's
	Body     *Body   // if set, it is stored for the resulting version
	// Entries, if there are any, are stored for the versions that follow the one that was read, one batch for each.
	Entries          []EntryBatch
	Memory           memory.Changes
	Active           bool      // the change has a new or edited entry
	KeepEntriesUntil time.Time // raises the feed's EntriesUntil
	// Warnings and CutSince replace the feed's, even without a Snapshot.
	Warnings []string
	CutSince time.Time
	Weblog   *Weblog // the weblog that announced the feed's latest change; its Site is canonical
	// ListingTime, if set, replaces the feed's.
	ListingTime time.Time
	Upstreams   []Upstream // they replace the feed's if the Snapshot has another AdvertSum
	PutTasks    []Task     // each replaces any task with its kind and key, and ends the claim on that
	DropRecheck string     // the key of a TaskRecheck to delete
	DropBody    bool       // delete the body that is stored for the present version
	Upload      *Upload    // a hosted feed's new bytes, which also stand in for Body
	// Relays are made due if the Weblog is the first to claim the feed's latest change, and that change is recent.
	Relays []Task
	// Announces, if set, says that the publisher's own ping announced the Snapshot's version, provided that the feed
	// got that version after this time.
	Announces time.Time
}

// ChangesRemarks reports whether the check has other Warnings or another CutSince than its feed.
func (c *Check) ChangesRemarks() bool {
	return !slices.Equal(c.Warnings, c.Feed.Warnings) || !c.CutSince.Equal(c.Feed.CutSince)
}

// ErrOvertaken is why the store refuses a Check: the feed no longer has the version that the check read.
var ErrOvertaken = errors.New("the feed changed or went during its check")

// A Body is a version of a feed as its publisher served it.
type Body struct {
	Bytes       []byte
	ContentType string
	Kind        feed.Kind
	FinalURL    string // as in a Snapshot
	Version     int64
	At          time.Time
}
