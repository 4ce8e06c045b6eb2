package track

// filterBitsPerKey lets about one in eight absent keys through a full filter.
const filterBitsPerKey = 8

// A keyFilter is a Bloom filter with one bit for each key. Most pairs of words in an entry are in no query, and the filter
// says so from the processor's cache, where a large map does not fit.
type keyFilter struct {
	words []uint64
	keys  int
}

func newKeyFilter(keys int) keyFilter {
	return keyFilter{words: make([]uint64, 1+keys*filterBitsPerKey/64)}
}

func (f *keyFilter) hasRoom() bool { return f.keys < len(f.words)*64/filterBitsPerKey }

// place returns a key's word and bit. A key is a hash, so its upper half can be scaled to the number of words.
func (f *keyFilter) place(k key) (word int, bit uint64) {
	return int(uint64(k) >> 32 * uint64(len(f.words)) >> 32), 1 << (k % 64)
}

func (f *keyFilter) add(k key) {
	word, bit := f.place(k)
	f.words[word] |= bit
	f.keys++
}

func (f *keyFilter) mayHave(k key) bool {
	word, bit := f.place(k)
	return word < len(f.words) && f.words[word]&bit != 0
}
