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
	queries        []indexedQuery
	ids            []ID // of the queries; they are apart so that a match often need not read its query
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
type indexedQuery struct {
	program
	lastTried uint64 // the number of the last entry that the query was tried against
}

// A listing is a query's place in the list of one of its triggers. Reading a query is a wait for memory, and a listing
// decides most tries without that.
type listing struct {
	query  querySlot
	guard  keySlot // a key without which the query gives its default result; it may be the trigger itself
	enough bool    // the query matches every entry that has both the trigger and the guard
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
	x.queries[slot] = indexedQuery{program: compile(q, &x.keys)}
	if int(slot) == len(x.ids) {
		x.ids = append(x.ids, id)
	}
	x.ids[slot] = id
	x.setTriggers(slot)
}

// setTriggers chooses the triggers of a query that has none, and lists the query under them.
func (x *Index[ID]) setTriggers(slot querySlot) {
	q := &x.queries[slot]
	triggers, cost := q.appendTriggers(x.scratch[:0], rootStep, true, &x.keys)
	matchesByDefault := math.IsInf(cost, 1)
	if matchesByDefault {
		// The query can match an entry that has none of its keys. Its triggers are the keys that can prevent a match.
		triggers, _ = q.appendTriggers(triggers[:0], rootStep, false, &x.keys)
		x.matchByDefault = append(x.matchByDefault, slot)
	}
	for _, trigger := range triggers {
		l := listing{query: slot, guard: trigger}
		if !matchesByDefault {
			l.guard, l.enough = q.guardFor(trigger, &x.keys)
		}
		info := &x.keys.slots[trigger]
		info.queries = append(info.queries, l)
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

	x.matchByDefault = slices.DeleteFunc(x.matchByDefault, func(other querySlot) bool { return other == slot })
	for _, s := range x.queries[slot].steps {
		if s.kind == hasKey {
			info := &x.keys.slots[s.arg]
			info.queries = slices.DeleteFunc(info.queries, func(l listing) bool { return l.query == slot })
			x.keys.release(s.arg)
		}
	}
	var none ID
	x.queries[slot] = indexedQuery{}
	x.ids[slot] = none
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
		for _, l := range info.queries {
			if x.try(l, t) {
				ids = append(ids, x.ids[l.query])
			}
		}
	}

	// Every other query gives its default result.
	for _, slot := range x.matchByDefault {
		if x.queries[slot].lastTried != x.entryNumber {
			ids = append(ids, x.ids[slot])
		}
	}

	limit := max(1, x.missesPerQuery)
	if x.misses > limit*len(x.queries) {
		x.missesPerQuery = min(2*limit, maxMissesPerQuery)
		x.resetTriggers()
	}
	return ids
}

// try reports whether a listed query matches the current entry. It reports each query at most once for an entry.
func (x *Index[ID]) try(l listing, t *Text) bool {
	x.tried++
	if !x.keys.isPresent(l.guard) {
		x.misses++
		return false
	}
	if l.enough {
		return true // Such a query has only one trigger.
	}
	q := &x.queries[l.query]
	if q.lastTried == x.entryNumber {
		return false
	}
	q.lastTried = x.entryNumber
	if !q.matches(rootStep, &x.keys, t) {
		x.misses++
		return false
	}
	return true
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
	pack(x.queries, func(q *indexedQuery) *[]step { return &q.steps })
	pack(x.keys.slots, func(info *keyInfo) *[]listing { return &info.queries })
}

// pack moves one slice of each owner into a shared array. The garbage collector then has one object to mark, where a
// large Index would have hundreds of thousands.
func pack[Owner, T any](owners []Owner, sliceOf func(*Owner) *[]T) {
	total := 0
	for i := range owners {
		total += len(*sliceOf(&owners[i]))
	}
	shared := make([]T, 0, total)
	for i := range owners {
		slice := sliceOf(&owners[i])
		if len(*slice) == 0 {
			*slice = nil
			continue
		}
		start := len(shared)
		shared = append(shared, *slice...)
		*slice = slices.Clip(shared[start:])
	}
}
