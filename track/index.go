package track

import (
	"math"
	"slices"
)

// refileAfter is how often, on average, the queries are tried in vain before they are all filed afresh. That takes
// about as long as trying each twice. A new Index knows of no common key, and does it sooner.
const refileAfter = 32

// An Index finds the queries that an entry matches, and tries few of the others. Its zero value is empty. It is for
// one goroutine at a time.
//
// An entry that has none of a query's keys gets a result that is known beforehand: usually no match, but a match for
// one such as -ferry. Each query is filed under a few keys of which an entry must have one to get the other result,
// and is tried only then. Where there is a choice, the Index learns from the entries which keys are rare.
type Index[ID comparable] struct {
	terms   terms
	byID    map[ID]int32
	queries []filed[ID]
	free    []int32
	usual   []int32 // the queries that match unless one of their keys says otherwise

	round       uint64 // counts the entries
	tried, vain int
	patience    int // doubles up to refileAfter
	scratch     []int32
}

type filed[ID comparable] struct {
	program
	id    ID
	round uint64 // in which it was last tried
}

// Len is the number of queries.
func (x *Index[ID]) Len() int { return len(x.byID) }

// Tried is how often a query has been tried against an entry.
func (x *Index[ID]) Tried() int { return x.tried }

// Add files a query, in place of any with the same id.
func (x *Index[ID]) Add(id ID, q *Query) {
	if x.Remove(id); x.byID == nil {
		x.byID = map[ID]int32{}
	}
	n := takeSlot(&x.queries, &x.free)
	x.byID[id], x.queries[n] = n, filed[ID]{program: compile(q, &x.terms), id: id}
	x.file(n)
}

func (x *Index[ID]) file(n int32) {
	q := &x.queries[n]
	var cost float64
	if x.scratch, cost = q.cover(x.scratch[:0], 0, true, &x.terms); math.IsInf(cost, 1) {
		x.scratch, _ = q.cover(x.scratch[:0], 0, false, &x.terms)
		x.usual = append(x.usual, n)
	}
	for _, t := range x.scratch {
		x.terms.all[t].queries = append(x.terms.all[t].queries, n)
	}
}

// Remove forgets a query, if it is there.
func (x *Index[ID]) Remove(id ID) {
	n, ok := x.byID[id]
	if !ok {
		return
	}
	if delete(x.byID, id); len(x.byID) == 0 {
		*x = Index[ID]{tried: x.tried}
		return
	}
	isIt := func(other int32) bool { return other == n }
	x.usual = slices.DeleteFunc(x.usual, isIt)
	for _, s := range x.queries[n].steps {
		if s.kind == fact {
			t := &x.terms.all[s.arg]
			t.queries = slices.DeleteFunc(t.queries, isIt)
			x.terms.release(s.arg)
		}
	}
	x.queries[n], x.free = filed[ID]{}, append(x.free, n)
}

// Match appends the ids of the queries that an entry matches, in no order.
func (x *Index[ID]) Match(ids []ID, t *Text) []ID {
	x.round++
	x.terms.markAll(t)
	for _, present := range x.terms.present {
		term := &x.terms.all[present]
		term.seen = min(term.seen+1, math.MaxInt32)
		for _, n := range term.queries {
			q := &x.queries[n]
			if q.round == x.round {
				continue
			}
			if q.round, x.tried = x.round, x.tried+1; q.holds(0, &x.terms, t) {
				ids = append(ids, q.id)
			} else {
				x.vain++
			}
		}
	}
	for _, n := range x.usual {
		if q := &x.queries[n]; q.round != x.round {
			ids = append(ids, q.id)
		}
	}
	if x.vain > max(1, x.patience)*len(x.queries) {
		x.patience = min(refileAfter, 2*max(1, x.patience))
		x.refile()
	}
	return ids
}

func (x *Index[ID]) refile() {
	x.usual, x.vain = x.usual[:0], 0
	for i := range x.terms.all {
		x.terms.all[i].queries = x.terms.all[i].queries[:0]
	}
	for n := range x.queries {
		if x.queries[n].steps != nil {
			x.file(int32(n))
		}
	}
	for i := range x.terms.all {
		x.terms.all[i].seen -= x.terms.all[i].seen / 4
	}
}
