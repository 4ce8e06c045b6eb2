package entry

const (
	// MaxSize bounds a Feed's Size. Every entry repeats its feed's description and every link its base, so the size of
	// the source bounds nothing.
	MaxSize = 8 << 20
	// markupSize is about what an entry takes beyond its texts, in memory or written out; partSize, each of its parts.
	markupSize, partSize = 384, 32
)

// Size is about the bytes that the entries take when each is written in a feed of its own, before any escaping.
func (f *Feed) Size() (size int) {
	for i := range f.Entries {
		size += f.SizeOf(&f.Entries[i])
	}
	return size
}

// SizeOf is one entry's share of Size.
func (f *Feed) SizeOf(e *Entry) int {
	size := markupSize + len(f.URL) + len(f.ID) + len(f.Title) + len(f.Subtitle) + len(f.Link) +
		len(e.ID) + len(e.GUID) + len(e.Title) + len(e.Link) + len(e.Summary) + len(e.Content) + len(e.Base)
	for _, people := range [...][]Person{f.Authors, e.Authors} {
		for _, p := range people {
			size += partSize + len(p.Name) + len(p.Email) + len(p.URL)
		}
	}
	if s := e.Source; s != nil {
		size += partSize + len(s.URL) + len(s.ID) + len(s.Title) + len(s.Link)
	}
	for _, term := range e.Categories {
		size += partSize + len(term)
	}
	for _, enclosure := range e.Enclosures {
		size += partSize + len(enclosure.URL) + len(enclosure.Type)
	}
	return size
}
