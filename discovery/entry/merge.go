package entry

import (
	"cmp"
	"slices"
)

// Merge adds another feed's entries to f, each with its Source. Of all the entries it then keeps the newest, as many as
// fit within both limit and MaxSize. The order in which feeds are merged makes no difference to the result.
func (f *Feed) Merge(other *Feed, limit int) {
	source := other.AsSource()
	for _, e := range other.Entries {
		setOnce(&e.Source, source)
		f.Entries = append(f.Entries, e)
	}
	slices.SortStableFunc(f.Entries, func(a, b Entry) int {
		return cmp.Or(b.Date().Compare(a.Date()), cmp.Compare(a.Source.URL, b.Source.URL))
	})

	kept := 0
	size := 0
	for kept < min(len(f.Entries), limit) {
		size += f.SizeOf(&f.Entries[kept])
		if size > MaxSize {
			break
		}
		kept++
	}
	f.Entries = slices.Delete(f.Entries, kept, len(f.Entries))
}
