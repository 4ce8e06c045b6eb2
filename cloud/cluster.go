package cloud

// A Claim is the token under which a node holds work. It lapses if the node loses touch with the store. The store then
// ignores what the node writes about that work, and gives the work to another node. A cloud that has its store to
// itself never loses its claim.
type Claim int64

// A Hint tells a node where to look at once, where it would otherwise look within the next second.
type Hint string

// The hints.
const (
	HintEvent  Hint = "event"
	HintFanOut Hint = "fanout"
	HintNotice Hint = "notice"
)

// A Notice says that a node has changed something that the others keep in memory. The store posts it with the change.
type Notice struct {
	Kind NoticeKind
	Key  string
}

// NoticeKind is what a Notice is about.
type NoticeKind string

// The kinds of notice.
const (
	NoticeBlocks NoticeKind = "blocks"
	NoticeList   NoticeKind = "list" // a list was deleted; the key is its id
	// NoticeListFeeds says that a list was edited. The key is its id and the URLs that were added or dropped, one a line.
	NoticeListFeeds NoticeKind = "list-feeds"
	NoticeLog       NoticeKind = "log" // events were trimmed, or a feed was unlisted
	NoticeFirehose  NoticeKind = "firehose"
)
