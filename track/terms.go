package track

// terms numbers the keys that an Index's queries use, and knows which of them the present entry has.
type terms struct {
	byKey   map[key]int32
	all     []term
	free    []int32
	marks   []uint64 // a bit for each term, so that they all stay in the processor's cache
	present []int32
}

type term struct {
	key     key
	users   int32
	seen    uint32  // in so many entries, of which the older count for less
	queries []int32 // to try when an entry has it
}

func (ts *terms) use(k key) int32 {
	n, ok := ts.byKey[k]
	if !ok {
		if ts.byKey == nil {
			ts.byKey = map[key]int32{}
		}
		n = takeSlot(&ts.all, &ts.free)
		if ts.byKey[k], ts.all[n].key = n, k; int(n/64) == len(ts.marks) {
			ts.marks = append(ts.marks, 0)
		}
	}
	ts.all[n].users++
	return n
}

func (ts *terms) release(n int32) {
	t := &ts.all[n]
	if t.users--; t.users == 0 {
		delete(ts.byKey, t.key)
		*t, ts.free = term{}, append(ts.free, n)
	}
}

// takeSlot returns the number of an unused element.
func takeSlot[T any](all *[]T, free *[]int32) int32 {
	if last := len(*free) - 1; last >= 0 {
		n := (*free)[last]
		*free = (*free)[:last]
		return n
	}
	*all = append(*all, *new(T))
	return int32(len(*all) - 1)
}

// markAll makes t the present entry.
func (ts *terms) markAll(t *Text) {
	for _, n := range ts.present {
		ts.marks[n/64] = 0
	}
	ts.present = ts.present[:0]
	for i, word := range t.folded {
		if ts.mark(word); i > 0 {
			ts.mark(pair(t.folded[i-1], word))
		}
	}
	for _, fact := range t.facts {
		ts.mark(fact)
	}
}

func (ts *terms) mark(k key) {
	if n, ok := ts.byKey[k]; ok && !ts.marked(n) {
		ts.marks[n>>6] |= 1 << (n & 63)
		ts.present = append(ts.present, n)
	}
}

func (ts *terms) marked(n int32) bool { return ts.marks[n>>6]>>(n&63)&1 == 1 }
