package cloud

import (
	"rsscloud/discovery/entry"
	"rsscloud/internal/memo"
)

const (
	// maxEventEntries is the most bytes of entries that go with an event. For more, a reader fetches the feed.
	maxEventEntries = 4 << 20
	normalisedBytes = 4 << 20
)

// normalised shares each change's entries among all who want them.
type normalised struct {
	*memo.Memo[feedVersion, *entry.Feed]
	latest *memo.Memo[feedVersion, *entry.Feed]
	turns  chan struct{} // which bound the memory, and the store's readers, that this work takes
	// latestTurns are apart, so that a crowd that retrieves holds up no stream.
	latestTurns chan struct{}
}

type feedVersion struct{ feedID, version, edition int64 }

func newNormalised() *normalised {
	return &normalised{
		Memo: memo.New[feedVersion, *entry.Feed](normalisedBytes), latest: memo.New[feedVersion, *entry.Feed](normalisedBytes),
		turns: make(chan struct{}, 2), latestTurns: make(chan struct{}, 2),
	}
}

// Entries returns the entries that an event's change added or edited, or nil if they were not kept or are too large.
// The result is shared, and must not be changed.
func (c *Cloud) Entries(e Event) (*entry.Feed, error) {
	return c.normalised.Get(feedVersion{e.FeedID, e.Version, c.Edition(e.URL)}, func() (*entry.Feed, int, error) {
		c.normalised.turns <- struct{}{}
		defer func() { <-c.normalised.turns }()
		q, _ := c.queryAt(e.URL)
		packed, err := c.storedEntries(q, e.FeedID, e.Version)
		switch {
		case err != nil:
			return nil, 0, c.storeFailed(err)
		case packed == nil || len(packed) > maxEventEntries:
			return nil, 0, nil
		}
		kind, shell, entries := unpackEntries(packed)
		raw := make([][]byte, len(entries))
		for i, e := range entries {
			raw[i] = e.Raw
		}
		f, ok := entry.Normalise(e.URL, kind, shell, raw, e.At)
		if !ok {
			return nil, 0, nil
		}
		return &f, 512 + f.Size(), nil
	})
}
