package track

// A keySlot is a position in keyTable.slots.
type keySlot = int32

// A keyTable holds the keys that an Index's queries use, each in a numbered slot. It also knows which of those keys the
// entry that is being matched has.
type keyTable struct {
	slotOf    map[key]keySlot
	slots     []keyInfo
	freeSlots []keySlot
	filter    keyFilter // of the keys in slotOf, and perhaps of some that have been released

	// These two fields both say which keys the current entry has. The first has one bit for each slot, so that all of
	// it stays in the processor's cache.
	presentBits []uint64
	present     []keySlot
}

// keyInfo is what an Index knows about one key.
type keyInfo struct {
	key      key
	refCount int32     // how many steps of programs use the key
	seen     uint32    // how many entries have had the key; older entries count for less
	queries  []listing // the queries to try when an entry has the key
}

// acquire returns the slot of k, and adds k to the table if it is new. Each call must be paired with a call of release.
func (kt *keyTable) acquire(k key) keySlot {
	slot, ok := kt.slotOf[k]
	if !ok {
		slot = kt.add(k)
	}
	kt.slots[slot].refCount++
	return slot
}

func (kt *keyTable) add(k key) keySlot {
	if kt.slotOf == nil {
		kt.slotOf = map[key]keySlot{}
	}
	slot := takeSlot(&kt.slots, &kt.freeSlots)
	kt.slotOf[k] = slot
	kt.slots[slot].key = k
	kt.addToFilter(k)
	if int(slot/64) == len(kt.presentBits) {
		kt.presentBits = append(kt.presentBits, 0)
	}
	return slot
}

// addToFilter adds a new key to the filter, or else makes a filter with room for twice the keys of the table.
func (kt *keyTable) addToFilter(k key) {
	if kt.filter.hasRoom() {
		kt.filter.add(k)
		return
	}
	kt.filter = newKeyFilter(2 * len(kt.slotOf))
	for known := range kt.slotOf {
		kt.filter.add(known)
	}
}

// release undoes one call of acquire, and frees the slot if nothing else uses its key.
func (kt *keyTable) release(slot keySlot) {
	info := &kt.slots[slot]
	info.refCount--
	if info.refCount == 0 {
		delete(kt.slotOf, info.key)
		*info = keyInfo{}
		kt.freeSlots = append(kt.freeSlots, slot)
	}
}

// takeSlot returns the position of an unused element of slots. It reuses a free one if it can, and otherwise adds one.
func takeSlot[T any](slots *[]T, free *[]int32) int32 {
	if last := len(*free) - 1; last >= 0 {
		slot := (*free)[last]
		*free = (*free)[:last]
		return slot
	}
	var zero T
	*slots = append(*slots, zero)
	return int32(len(*slots) - 1)
}

// setEntry makes t the current entry.
func (kt *keyTable) setEntry(t *Text) {
	for _, slot := range kt.present {
		kt.presentBits[slot/64] = 0
	}
	kt.present = kt.present[:0]

	for i, word := range t.folded {
		kt.markPresent(word)
		if i > 0 {
			kt.markPresent(pairKey(t.folded[i-1], word))
		}
	}
	for _, k := range t.attributes {
		kt.markPresent(k)
	}
}

// markPresent notes that the current entry has k, if any query uses k.
func (kt *keyTable) markPresent(k key) {
	if !kt.filter.mayHave(k) {
		return
	}
	if slot, ok := kt.slotOf[k]; ok && !kt.isPresent(slot) {
		kt.presentBits[slot>>6] |= 1 << (slot & 63)
		kt.present = append(kt.present, slot)
	}
}

// isPresent reports whether the current entry has the key in this slot.
func (kt *keyTable) isPresent(slot keySlot) bool { return kt.presentBits[slot>>6]>>(slot&63)&1 == 1 }
