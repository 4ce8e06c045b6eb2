package entry

import (
	"cmp"
	"slices"
)

// Merge adds another feed's entries, each with its source, and keeps the newest of all that fit in limit and MaxSize.
// The order in which feeds are merged makes no difference.
func (f *Feed) Merge(other *Feed, limit int) {
	source := other.AsSource()
	for _, e := range other.Entries {
		first(&e.Source, source)
		f.Entries = append(f.Entries, e)
	}
	slices.SortStableFunc(f.Entries, func(a, b Entry) int {
		return cmp.Or(b.Date().Compare(a.Date()), cmp.Compare(a.Source.URL, b.Source.URL))
	})
	kept := 0
	for size := 0; kept < min(len(f.Entries), limit); kept++ {
		if size += f.SizeOf(&f.Entries[kept]); size > MaxSize {
			break
		}
	}
	f.Entries = slices.Delete(f.Entries, kept, len(f.Entries))
}
