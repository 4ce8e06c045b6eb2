package track

import "math"

// A program is the compact form in which an Index holds a query. Its steps are the query's tree in one slice, with each
// group before its parts.
type program struct {
	steps    []step
	operands *operands // nil for most queries
}

// rootStep is the position of the step that stands for the whole query.
const rootStep = 0

type step struct {
	kind    kind
	negated bool   // set only for a group or hasKey
	size    uint16 // how many steps this one spans, counting itself and all its parts
	arg     int32  // for hasKey, a keySlot; for a phrase or a quotation, a position in operands.phrases
}

// operands holds the data of the steps that cannot be decided from which keys an entry has.
type operands struct {
	phrases [][]key // the words of each phrase and quotation
	circle  *circle
}

// skip returns the position after the step at i and all its parts.
func (p *program) skip(i int) int { return i + int(p.steps[i].size) }

// matches evaluates the step at i for the entry t, which must be the current entry of keys.
func (p *program) matches(i int, keys *keyTable, t *Text) bool {
	s := p.steps[i]
	switch s.kind {
	case hasKey:
		return keys.isPresent(s.arg) != s.negated
	case allOf:
		end := p.skip(i)
		for part := i + 1; part < end; part = p.skip(part) {
			if !p.matches(part, keys, t) {
				return s.negated
			}
		}
		return !s.negated
	case anyOf:
		end := p.skip(i)
		for part := i + 1; part < end; part = p.skip(part) {
			if p.matches(part, keys, t) {
				return !s.negated
			}
		}
		return s.negated
	case phrase:
		return containsSequence(t.folded, p.operands.phrases[s.arg])
	case quotation:
		return containsSequence(t.exact, p.operands.phrases[s.arg])
	default:
		return p.operands.circle.contains(t)
	}
}

// appendTriggers appends keys of which an entry must have at least one for the step at i to give the wanted result.
// Where it has a choice, it picks the keys that have been seen least. It also returns their cost, which is about how
// often they have been seen. The cost is infinite if an entry can give the wanted result without having any key.
func (p *program) appendTriggers(triggers []keySlot, i int, want bool, keys *keyTable) (_ []keySlot, cost float64) {
	s := p.steps[i]
	if s.negated {
		want = !want
	}
	switch {
	case s.kind == hasKey && want:
		return append(triggers, s.arg), float64(keys.slots[s.arg].seen) + 1
	case s.kind == allOf && want, s.kind == anyOf && !want:
		// Every part must give the wanted result, so the triggers of any one part are enough.
		return p.appendCheapestPart(triggers, i, want, keys)
	case s.kind.isGroup():
		// Any one part can give the wanted result, so the triggers of every part are needed.
		return p.appendEveryPart(triggers, i, want, keys)
	default:
		return triggers, math.Inf(1)
	}
}

// appendCheapestPart appends the triggers of the cheapest part of the group at i, and returns their cost.
func (p *program) appendCheapestPart(triggers []keySlot, i int, want bool, keys *keyTable) ([]keySlot, float64) {
	start := len(triggers)
	lowest := math.Inf(1)
	for part := i + 1; part < p.skip(i); part = p.skip(part) {
		partStart := len(triggers)
		var cost float64
		triggers, cost = p.appendTriggers(triggers, part, want, keys)
		if cost < lowest {
			triggers = append(triggers[:start], triggers[partStart:]...) // Replace the triggers of the earlier part.
			lowest = cost
		} else {
			triggers = triggers[:partStart]
		}
	}
	return triggers, lowest
}

// appendEveryPart appends the triggers of every part of the group at i, and returns their total cost.
func (p *program) appendEveryPart(triggers []keySlot, i int, want bool, keys *keyTable) ([]keySlot, float64) {
	total := 0.0
	for part := i + 1; part < p.skip(i); part = p.skip(part) {
		var cost float64
		triggers, cost = p.appendTriggers(triggers, part, want, keys)
		total += cost
	}
	return triggers, total
}

// guardFor returns the least seen key, other than a trigger, that every matching entry has. If there is none, it returns
// the trigger. It also reports whether the two keys are all that the query asks for.
func (p *program) guardFor(trigger keySlot, keys *keyTable) (guard keySlot, enough bool) {
	root := p.steps[rootStep]
	if root.negated || root.kind != allOf {
		return trigger, root.kind == hasKey && !root.negated
	}
	guard = trigger
	enough = len(p.steps) <= 3 // the group and two keys
	for part := rootStep + 1; part < len(p.steps); part = p.skip(part) {
		s := p.steps[part]
		switch {
		case s.kind != hasKey || s.negated:
			enough = false
		case s.arg == trigger:
		case guard == trigger || keys.slots[s.arg].seen < keys.slots[guard].seen:
			guard = s.arg
		}
	}
	return guard, enough
}
