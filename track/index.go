package track

import (
	"math"
	"slices"
)

// maxMissesPerQuery is how often the average query may be tried without matching before the Index chooses new triggers
// for all queries. Choosing them takes about as long as trying each query twice. A new Index starts with a lower limit,
// because it does not know yet which keys are common.
const maxMissesPerQuery = 32

// An Index finds the queries that an entry matches, and tries few of the other queries. The zero Index is empty and
// ready to use. An Index is not safe for concurrent use.
//
// Each query has a default result, which it gives for an entry that has none of its keys. The default is usually no
// match, but for a query such as -ferry it is a match. The Index lists each query under a few keys, its triggers, of
// which an entry must have at least one to get the other result, and it tries the query only for such entries. Where
// there is a choice of triggers, the Index prefers the keys that it has seen in the fewest entries.
type Index[ID comparable] struct {
	keys           keyTable
	slotOf         map[ID]querySlot
	queries        []indexedQuery[ID]
	freeSlots      []querySlot
	matchByDefault []querySlot // the queries whose default result is a match

	entryNumber    uint64    // counts the calls of Match
	tried          int       // how often a query has been tried
	misses         int       // how many tries have not matched since the triggers were last chosen
	missesPerQuery int       // the current limit, which doubles up to maxMissesPerQuery; 0 stands for 1
	scratch        []keySlot // reused by setTriggers
}

// A querySlot is a position in Index.queries.
type querySlot = int32

// An indexedQuery is a query in an Index. The zero value is a free slot.
type indexedQuery[ID comparable] struct {
	program
	id        ID
	lastTried uint64 // the number of the last entry that the query was tried against
}

// Len returns the number of queries.
func (x *Index[ID]) Len() int { return len(x.slotOf) }

// Tried returns how often a query has been tried against an entry.
func (x *Index[ID]) Tried() int { return x.tried }

// Add adds a query. It replaces any query with the same id.
func (x *Index[ID]) Add(id ID, q *Query) {
	x.Remove(id)
	if x.slotOf == nil {
		x.slotOf = map[ID]querySlot{}
	}
	slot := takeSlot(&x.queries, &x.freeSlots)
	x.slotOf[id] = slot
	x.queries[slot] = indexedQuery[ID]{program: compile(q, &x.keys), id: id}
	x.setTriggers(slot)
}

// setTriggers chooses the triggers of a query that has none, and lists the query under them.
func (x *Index[ID]) setTriggers(slot querySlot) {
	q := &x.queries[slot]
	triggers, cost := q.appendTriggers(x.scratch[:0], rootStep, true, &x.keys)
	if math.IsInf(cost, 1) {
		// The query can match an entry that has none of its keys. Its triggers are the keys that can prevent a match.
		triggers, _ = q.appendTriggers(triggers[:0], rootStep, false, &x.keys)
		x.matchByDefault = append(x.matchByDefault, slot)
	}
	for _, trigger := range triggers {
		info := &x.keys.slots[trigger]
		info.queries = append(info.queries, slot)
	}
	x.scratch = triggers
}

// Remove removes the query with this id, if there is one.
func (x *Index[ID]) Remove(id ID) {
	slot, ok := x.slotOf[id]
	if !ok {
		return
	}
	delete(x.slotOf, id)
	if len(x.slotOf) == 0 {
		*x = Index[ID]{tried: x.tried} // This frees all the memory.
		return
	}

	isRemoved := func(other querySlot) bool { return other == slot }
	x.matchByDefault = slices.DeleteFunc(x.matchByDefault, isRemoved)
	for _, s := range x.queries[slot].steps {
		if s.kind == hasKey {
			info := &x.keys.slots[s.arg]
			info.queries = slices.DeleteFunc(info.queries, isRemoved)
			x.keys.release(s.arg)
		}
	}
	x.queries[slot] = indexedQuery[ID]{}
	x.freeSlots = append(x.freeSlots, slot)
}

// Match appends the ids of the queries that an entry matches, in no particular order.
func (x *Index[ID]) Match(ids []ID, t *Text) []ID {
	x.entryNumber++
	x.keys.setEntry(t)

	// Try each query that one of the entry's keys triggers, once.
	for _, present := range x.keys.present {
		info := &x.keys.slots[present]
		info.seen = min(info.seen+1, math.MaxInt32)
		for _, slot := range info.queries {
			q := &x.queries[slot]
			if q.lastTried == x.entryNumber {
				continue
			}
			q.lastTried = x.entryNumber
			x.tried++
			if q.matches(rootStep, &x.keys, t) {
				ids = append(ids, q.id)
			} else {
				x.misses++
			}
		}
	}

	// Every other query gives its default result.
	for _, slot := range x.matchByDefault {
		if q := &x.queries[slot]; q.lastTried != x.entryNumber {
			ids = append(ids, q.id)
		}
	}

	limit := max(1, x.missesPerQuery)
	if x.misses > limit*len(x.queries) {
		x.missesPerQuery = min(2*limit, maxMissesPerQuery)
		x.resetTriggers()
	}
	return ids
}

// resetTriggers chooses every query's triggers again, according to how often each key has been seen by now.
func (x *Index[ID]) resetTriggers() {
	x.misses = 0
	x.matchByDefault = x.matchByDefault[:0]
	for i := range x.keys.slots {
		info := &x.keys.slots[i]
		info.queries = info.queries[:0]
	}
	for slot := range x.queries {
		if x.queries[slot].steps != nil {
			x.setTriggers(querySlot(slot))
		}
	}
	// Let the counts decay, so that recent entries weigh more next time.
	for i := range x.keys.slots {
		info := &x.keys.slots[i]
		info.seen -= info.seen / 4
	}
}
