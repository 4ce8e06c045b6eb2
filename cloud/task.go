package cloud

import "time"

// TaskKind is a kind of background work. The numbers are stored, so a new kind takes the next one.
type TaskKind uint8

// The kinds of task.
const (
	TaskRecheck  TaskKind = 1 // a stored ping or a recheck; the key is the feed's URL, and in a cluster a node's name
	TaskBaseline TaskKind = 2 // a baseline that failed, or had to wait for its origin; the key is the feed's URL
	TaskVerify   TaskKind = 3 // a hub request that waits for consent, or PuSH 0.3's next re-verification
	TaskListing  TaskKind = 4 // a page to search for a link to a feed
	TaskUplink   TaskKind = 5 // an uplink to start, renew or end; the key is the feed's id
	TaskPoll     TaskKind = 6 // a wanted feed's next poll; the key is its URL
	TaskTrack    TaskKind = 7 // the matching of track queries; there is one such task while there is any query
	TaskRelay    TaskKind = 8 // a weblog's changes to pass on; the key is the relay's id and the weblog's site
	TaskReplay   TaskKind = 9 // a replay to send, or the pause after one; the key is the subscription's id
)

// A Task is background work that must survive a crash.
type Task struct {
	Kind    TaskKind
	Key     string
	Data    []byte // JSON, which only the package that runs this kind reads
	Due     time.Time
	Claimed bool
}
