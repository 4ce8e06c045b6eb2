package cloud

// News is what a version of a feed has for those who read its entries. The numbers are stored, and rise with how many
// readers they concern.
type News uint8

// The kinds of news.
const (
	NewsUnknown News = 0 // the version's entries were not stored
	NewsNone    News = 1 // no entry is new or edited
	NewsPage    News = 2 // the document is not a feed
	NewsEdits   News = 3 // some entries are edited, and none is new
	NewsEntries News = 4 // some entries are new
)

// MayHaveEntries reports whether a reader may have entries to get. onlyNew says that it takes no edits.
func (n News) MayHaveEntries(onlyNew bool) bool {
	return n == NewsUnknown || n == NewsEntries || n == NewsEdits && !onlyNew
}

// Concerns reports whether a subscriber may have to be notified.
func (n News) Concerns(s *Subscription) bool {
	if !s.Protocol.TakesEntries() || n == NewsPage && s.Protocol.TakesPages() {
		return true
	}
	return n.MayHaveEntries(s.OnlyNew)
}

// An EntryBatch is the new and edited entries of one version.
type EntryBatch struct {
	Packed []byte // empty if there are none
	News   News
}
