package cloud

import (
	"context"
	"time"

	"rsscloud/discovery/feed"
)

// A Store keeps everything that must survive a crash. A method that writes returns once its change is on disk, whole
// or not at all. Work is claimed from the store, and stays claimed until it is settled or its Claim lapses.
type Store interface {
	FeedStore
	SubscriptionStore
	DeliveryStore
	TaskStore
	StreamStore
	UplinkStore
	RelayStore
	AccountStore
	PollStore
	AdminStore
	HostingStore
	ReportStore
	TrackStore
	InboxStore
	ClusterStore

	// Idle reports whether no work is claimed or due, but for the notifications due in some protocols. Polls count only while claimed, as they may be off.
	Idle(ctx context.Context, now time.Time, except ...Protocol) (bool, error)
	// Sweep deletes what is past its retention, in steps too short to hold up other writes, and reports whether the
	// data is still over its size limit.
	Sweep(ctx context.Context, r Retention) (full bool, err error)
}

// Retention says what a sweep keeps. A zero time keeps everything of its kind.
type Retention struct {
	Now           time.Time
	Unless        time.Time      // a cluster is not swept again if a sweep of it has begun since
	Subscriptions time.Time      // those that expired before this go
	History       time.Time      // as do older records, events, and feeds that nobody has wanted or pinged since
	Contents      time.Time      // the namings, bodies and entries that were wanted only until before this
	Firehose      time.Time      // but not the entries newer than this
	Entries       time.Time      // and older entries in any case
	Lists         time.Time      // those last used before this
	Accounts      AccountRenewal // comes first
	// LongestWait is the furthest ahead that a retry or a look is ever due. One due later was dated by a wrong clock.
	LongestWait time.Duration
	MaxBytes    int64 // past this, bodies go, and then history
}

// A FeedStore keeps feeds and what checks found.
type FeedStore interface {
	// Feed returns the feed at a canonical URL. One that is unknown has only its URL set.
	Feed(ctx context.Context, url string) (Feed, error)
	// Aliases returns the wanted feeds, other than except, that an alias reaches: the most subscribed first.
	Aliases(ctx context.Context, a Alias, except string, limit int) ([]string, error)
	// RecordCheck saves a check with all that it causes. It returns the fan-out that it started and claimed, if any:
	// a change that finds one running waits for it to finish.
	RecordCheck(ctx context.Context, c *Check) (*FanOut, error)
	// Body returns the body of the feed's present version, in memory from alloc. It has no Bytes if none is stored.
	Body(ctx context.Context, feedID int64, alloc func(size int) ([]byte, error)) (Body, error)
	// KeepBody has the feed's bodies stored until at least the given time.
	KeepBody(ctx context.Context, feedID int64, until time.Time) error
	// Entries returns what one version added or changed, as Check.Entries gave it, or nil if that is not stored.
	Entries(ctx context.Context, feedID, version int64) ([]byte, error)
	// History returns a feed's newest records, newest first.
	History(ctx context.Context, feedID int64, limit int) ([]Record, error)

	// ListingTime returns when the page was last searched for a link to the feed.
	ListingTime(ctx context.Context, feedID int64, page string) (time.Time, error)
	// RecordListing saves whether the page lists the feed. A feed is listed while any page does.
	RecordListing(ctx context.Context, feedID int64, page string, listed bool, now time.Time) error
	// WeblogChanges returns the weblogs that changed since a time, newest first; unless all, only the listed.
	WeblogChanges(ctx context.Context, since time.Time, all bool, limit int) ([]WeblogChange, error)
}

// A Feed is a URL that the cloud watches.
type Feed struct {
	ID      int64 // zero if the cloud does not know it
	URL     string
	Version int64 // the number of changes seen
	Snapshot
	Wanted, Listed bool
	WantedBy       string // the network that made it wanted, if one did
	Withheld       bool   // the operator has unlisted it, which outweighs Config.ListAll
	// Until these times, a change's body and its new entries are stored with it.
	BodyUntil, EntriesUntil time.Time
	ListingTime             time.Time // when its host's root page was last to be searched
}

// A Snapshot is what is remembered of a feed's present version, to compare the next fetch with.
type Snapshot struct {
	Digest       []byte // empty while the feed has no baseline
	Kind         feed.Kind
	EntryDigests []byte    // eight bytes for each entry
	Pushed       []byte    // the entries from fat pings that no fetch has shown yet
	AsOf         time.Time // when the origin made this copy
	AliasSum     int64     // of its aliases, to tell when they change
	AdvertSum    int64     // likewise, of the clouds and hubs that it advertises
}

// A Check is one fetch of a feed and all that follows from it.
type Check struct {
	Feed   Feed // as it was before
	Record Record
	// Snapshot, if set, replaces the feed's, provided that the feed still has the version that was read. The version
	// rises if Record.Outcome is Changed.
	Snapshot *Snapshot
	Title    string
	Aliases  []Alias // if set, they replace the feed's
	Body     *Body   // to store for the resulting version
	Entries  []byte  // likewise, if not nil
	Weblog   *Weblog // that announced the feed's latest change; Site is canonical
	// ListingTime, if set, replaces the feed's.
	ListingTime time.Time
	Upstreams   []Upstream // they replace the feed's if the Snapshot has another AdvertSum
	Put         []Task
	DropRecheck string  // the key of a TaskRecheck to delete
	DropBody    bool    // that is stored for the present version
	Upload      *Upload // it stands for Body too
	// Relays are made due if the Weblog is the first to claim the feed's latest change, and that is recent.
	Relays []Task
	// Announces, if set, says that a ping vouches for the Snapshot's version, provided that it came after this time.
	Announces time.Time

	vouched bool // the publisher is behind its ping
}

// A Body is a version of a feed as its publisher served it.
type Body struct {
	Bytes       []byte
	ContentType string
	Kind        feed.Kind
	Version     int64
	At          time.Time
}

// A SubscriptionStore keeps subscriptions.
type SubscriptionStore interface {
	// Subscribe adds or renews subscriptions. A renewal makes what is owed due, and a new subscription is owed a
	// notification if its feed is past the noted version. It reports, for each, whether MaxFeeds refused it.
	Subscribe(ctx context.Context, g Grant) (refused []bool, err error)
	// Unsubscribe removes a subscription, if it exists.
	Unsubscribe(ctx context.Context, feedURL string, key int64, a Answer) error
}

// A Grant is the subscriptions that one consent allows.
type Grant struct {
	Leases       []Lease
	Now, Expires time.Time
	// For fat subscriptions, the least that the feed's fields of these names must be.
	BodyUntil, EntriesUntil time.Time
	Caller                  string        // the network that the feeds made wanted are counted against
	MaxFeeds                int           // for that network; zero is no limit
	Poll                    time.Duration // for FirstPoll
	Answer
}

// A Lease is one subscription of a Grant.
type Lease struct {
	Subscription
	FeedURL string
	Alias   Alias // by which its twins reach the feed, even before it has been read
	Noted   int64 // the feed's version before the consent test
}

// An Answer ties a change of subscription to the hub request that it answers. The requests for one subscription
// are TaskVerify tasks whose keys rise, and answering one drops it and all earlier ones.
type Answer struct {
	FirstKey, Key string
	// Stored says that the request is in the store. If it no longer is, a later one has overtaken it, and nothing changes.
	Stored bool
	Put    *Task // takes the request's place
}

// A DeliveryStore keeps the notifications that are owed.
type DeliveryStore interface {
	// ClaimFanOuts claims the fan-outs that nobody is walking. Of one that is in slices, it leaves the other nodes their share.
	ClaimFanOuts(ctx context.Context, now time.Time, limit int) ([]FanOut, error)
	// Chunk returns up to limit subscriptions of a feed with keys after the given one, in order.
	Chunk(ctx context.Context, feedID, after int64, limit int) ([]Subscriber, error)
	// ClaimOwed claims the notifications that are due, but for those in some protocols, and says when the next is, or zero.
	ClaimOwed(ctx context.Context, now time.Time, limit int, except ...Protocol) (owed []Owed, next time.Time, err error)
	// SaveResults saves the results in order, then the progress. It returns the fan-outs, claimed, of the changes that
	// were waiting for one that finished. It passes over what was done under a Claim that has lapsed.
	SaveResults(ctx context.Context, s ResultBatch) ([]FanOut, error)
}

// A FanOut tells a feed's subscribers of the changes that took it from one version to another. In a cluster a large
// one has a slice of the keys for each node.
type FanOut struct {
	FeedID             int64
	FeedURL            string
	From, To           int64
	After              int64 // every subscription up to this key was told or is owed
	Slice              int
	Through            int64 // the last key of its slice, or zero for no end
	Claim              Claim
	Told, Failed, Open int
	Started            time.Time    // when the feed got version To
	All                []Subscriber // if they are few, the store may give them here, and need not be asked
}

// A Subscriber is a stored subscription.
type Subscriber struct {
	Subscription // an empty Topic stands for the feed's canonical URL
	Key          int64
	Expires      time.Time
	// Has is the version that it has, if it is owed a notification. Otherwise it has at least that one, and that of
	// every finished fan-out: telling it in the usual way writes nothing.
	Has  int64
	Owed bool
}

// Owed is a notification that a fan-out could not deliver.
type Owed struct {
	Subscriber
	FeedID   int64
	FeedURL  string
	Needs    int64     // the feed's version when this was claimed
	Changed  time.Time // when the feed got that version
	Attempts int
	Claim    Claim
}

// A ResultBatch is what became of some notifications.
type ResultBatch struct {
	Now      time.Time
	Results  []Result
	Progress []Progress
	Records  []FeedRecord
}

// A Result is the state of one subscription after an attempt. If the feed is past Has, a notification stays owed.
type Result struct {
	FeedID, Key int64
	FeedURL     string
	Claim       Claim
	Has         int64
	Attempts    int
	Due         time.Time
	Earliest    time.Time // from when a new change may bring Due forward
	Open        bool      // the attempt is still running, and keeps its claim
	// Gone, if set, is the end of the lease under which the subscriber said so. Unless renewed since, the subscription ends.
	Gone   time.Time
	Record *Record // of the attempt, for its subscriber to see
	// Late, if set, is a version that was on its way when Claim lapsed, and so may have arrived after a newer one.
	// If there is a newer one, the subscriber is owed it again.
	Late int64
}

// Progress moves a fan-out past one chunk.
type Progress struct {
	FanOut
	At       time.Time
	Since    int64 // the After of before
	Hasten   bool  // some subscribers in the chunk were already owed a notification
	Finished bool
}

// Sliced reports whether f is only one slice of a fan-out.
func (f *FanOut) Sliced() bool { return f.Slice > 0 || f.Through != 0 }

// Summary is the record of a fan-out that has finished.
func (f *FanOut) Summary(now time.Time) Record {
	r := Record{At: now, Kind: RecordFanOut, Outcome: Delivered, Version: f.To, Told: f.Told, Failed: f.Failed, Open: f.Open, Took: now.Sub(f.Started)}
	if f.Failed > 0 {
		r.Outcome = NotDelivered
	}
	return r
}

// TaskKind is a kind of background work. The numbers are stored.
type TaskKind uint8

// The kinds of task.
const (
	TaskRecheck  TaskKind = 1 // a stored ping or a second look; the key is the feed's URL, and in a cluster a node
	TaskBaseline TaskKind = 2 // a baseline that failed, or had to wait for its origin; likewise
	TaskVerify   TaskKind = 3 // a hub request that awaits consent, or PuSH 0.3's next re-verification
	TaskListing  TaskKind = 4 // a page to search for a link to a feed
	TaskUplink   TaskKind = 5 // an uplink to start, renew or end; the key is the feed's id
	TaskPoll     TaskKind = 6 // a wanted feed's next poll; the key is its URL
)

// A Task is background work that must survive a crash.
type Task struct {
	Kind    TaskKind
	Key     string
	Data    []byte // JSON, private to its kind
	Due     time.Time
	Claimed bool
}

// A TaskStore keeps tasks.
type TaskStore interface {
	// PutTask adds a task, or replaces the one with its kind and key.
	PutTask(ctx context.Context, t Task) error
	// AddTask adds an unclaimed task, unless there is one with its kind and key.
	AddTask(ctx context.Context, t Task) (added bool, err error)
	// UpdateTask replaces a task only if it is still claimed by this node. The same goes for DropTask.
	UpdateTask(ctx context.Context, t Task) error
	HasTask(ctx context.Context, kind TaskKind, key string) (bool, error)
	DropTask(ctx context.Context, kind TaskKind, key string) error
	// ReleaseTask puts a claimed task back until it is due, or drops it if that is zero. One that was made due
	// since it was claimed stays so.
	ReleaseTask(ctx context.Context, claimed Task, due time.Time) error
	// ClaimTasks claims the tasks of a kind that are due, and says when the next is, or zero.
	ClaimTasks(ctx context.Context, kind TaskKind, now time.Time, limit int) (tasks []Task, next time.Time, err error)
}
