package matcher

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/entrypack"
)

const (
	usualPageEntries = 100
	// Few feed readers follow a link to the next page, so a page grows up to these limits to hold all that its reader lacks.
	maxPageEntries = 1000
	maxPageBytes   = 2 << 20
	// maxSkipped bounds the matches that one page reads in vain, because they are earlier edits or are no longer listed.
	maxSkipped = 1000
)

// BeforeParameter is the name under which a page's URL holds its Position.
const BeforeParameter = "before"

// A Position is the place of a match in a query's feed. Later matches do not move it.
type Position struct{ version, entry int64 }

func (p Position) String() string { return fmt.Sprintf("%d-%d", p.version, p.entry) }

// ParsePosition reads what Position.String wrote.
func ParsePosition(text string) (Position, error) {
	var p Position
	_, err := fmt.Sscanf(text, "%d-%d", &p.version, &p.entry)
	if err != nil || p.version <= 0 || p.String() != text {
		return Position{}, cloud.Errorf(cloud.Invalid, `%s must be as it is in a page's link with rel="next"`, BeforeParameter)
	}
	return p, nil
}

// A pageBuilder gathers the entries of one page, newest first.
type pageBuilder struct {
	readerHas int64 // the version of the feed that the reader got last time
	entries   []entrypack.Entry
	seen      seenEntries
	bytes     int
	skipped   int
	next      Position // where the next page starts, if there is one
}

// newPageBuilder starts a page for a reader whose last page had this tag, which may be empty.
func newPageBuilder(tag string) *pageBuilder {
	digits, _, _ := strings.Cut(tag, "-")
	version, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		version = math.MaxInt64
	}
	return &pageBuilder{readerHas: version, seen: seenEntries{}}
}

func (b *pageBuilder) add(packed []byte) {
	e, isNew := b.seen.add(packed)
	if !isNew {
		b.skipped++
		return
	}
	b.entries = append(b.entries, e)
	b.bytes += len(packed)
}

// isFull reports whether the page has no room for a match from this version of the feed.
func (b *pageBuilder) isFull(version int64) bool {
	if len(b.entries) >= maxPageEntries || b.bytes >= maxPageBytes || b.skipped >= maxSkipped {
		return true
	}
	return len(b.entries) >= usualPageEntries && version <= b.readerHas
}

// tag returns the page's ETag. It leaves out the entries by which the page has grown, so that the reader's next request
// finds the feed unchanged.
func (b *pageBuilder) tag(version int64, subtitle string) string {
	sum := xxh3.HashString(subtitle)
	for _, e := range b.entries[:min(len(b.entries), usualPageEntries)] {
		sum = xxh3.HashSeed(e.Raw, sum)
	}
	return fmt.Sprintf("%d-%x", version, sum)
}
