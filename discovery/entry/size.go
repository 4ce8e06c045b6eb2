package entry

const (
	// MaxSize limits the SizeOf one entry, and the Size of a merged feed. A limit on the source would not be enough,
	// because every relative link repeats its base.
	MaxSize = 8 << 20

	// entryOverhead is roughly how many bytes an entry takes beyond its texts, whether in memory or written out.
	entryOverhead = 384
	// partOverhead is the same for each author, category, enclosure, link, chapter and source.
	partOverhead = 32

	// maxTruncatedText is the most bytes in the title of an entry that is too large even without its text.
	maxTruncatedText = 1 << 10
)

// Size estimates how many bytes the entries take, before any escaping, if each is written in a feed of its own.
func (f *Feed) Size() (size int) {
	for i := range f.Entries {
		size += f.SizeOf(&f.Entries[i])
	}
	return size
}

// SizeOf returns one entry's share of Size.
func (f *Feed) SizeOf(e *Entry) int {
	size := entryOverhead
	size += len(f.URL) + len(f.ID) + len(f.Title) + len(f.Subtitle) + len(f.Link) + len(f.Image)
	size += len(e.ID) + len(e.GUID) + len(e.Title) + len(e.Link) + len(e.Summary) + len(e.Content) + len(e.Base)
	size += len(e.Image) + len(e.Caption) + len(e.Rating) + len(e.SeasonName) + len(e.EpisodeType)
	size += sizeOfPeople(f.Authors) + sizeOfPeople(e.Authors)
	if s := e.Source; s != nil {
		size += partOverhead + len(s.URL) + len(s.ID) + len(s.Title) + len(s.Link)
	}
	for _, category := range e.Categories {
		size += partOverhead + len(category)
	}
	for i := range e.Enclosures {
		file := &e.Enclosures[i]
		size += partOverhead + len(file.URL) + len(file.Type)
		size += len(file.Medium) + len(file.Title) + len(file.Description) + len(file.Image) + len(file.Rating)
	}
	for _, link := range e.Links {
		size += partOverhead + len(link.Rel) + len(link.URL) + len(link.Type) + len(link.Title) + len(link.Language)
	}
	for _, chapter := range e.Chapters {
		size += partOverhead + len(chapter.Title) + len(chapter.URL) + len(chapter.Image)
	}
	if e.Live != nil {
		size += partOverhead + len(e.Live.Status)
	}
	return size
}

// truncate makes an entry fit in MaxSize. It drops the entry's text and then, if need be, all but its essentials.
func (f *Feed) truncate(e *Entry) {
	if f.SizeOf(e) <= MaxSize {
		return
	}
	e.Truncated = true
	e.Summary, e.Content, e.Caption, e.Base = "", "", "", ""
	if f.SizeOf(e) <= MaxSize {
		return
	}
	title := clip(e.Title, maxTruncatedText)
	*e = Entry{ID: e.ID, IRI: e.IRI, Change: e.Change, Truncated: true, Title: title, Link: e.Link, Published: e.Published, Updated: e.Updated}
}

func sizeOfPeople(people []Person) int {
	size := 0
	for _, p := range people {
		size += partOverhead + len(p.Name) + len(p.Email) + len(p.URL)
	}
	return size
}
