package track

import "math"

// maxPairs is how many of a phrase's pairs of words an entry must have before it is searched for the phrase.
const maxPairs = 4

// A program is a query as an Index holds it: its tree in one slice, each group before its parts.
type program struct {
	steps  []step
	checks *checks // nil for most
}

type step struct {
	kind kind // allOf, anyOf, fact for any key, or the kind of a check
	not  bool
	size uint16 // in steps, with its parts
	arg  int32  // a term, or one of checks.runs
}

// checks are what an entry's keys alone do not settle.
type checks struct {
	runs   [][]key
	circle *circle
}

type compiler struct {
	program
	terms *terms
}

func compile(q *Query, ts *terms) program {
	c := compiler{terms: ts}
	if q.circle == nil {
		c.node(&q.root)
	} else {
		c.checks = &checks{circle: q.circle}
		c.group(allOf, false, func() {
			c.group(anyOf, false, func() {
				for _, cell := range q.circle.cells() {
					c.key(cell, false)
				}
			})
			c.node(&q.root)
			c.steps = append(c.steps, step{kind: area, size: 1})
		})
	}
	return program{append(make([]step, 0, len(c.steps)), c.steps...), c.checks}
}

func (c *compiler) node(n *node) {
	switch {
	case n.kind == allOf || n.kind == anyOf:
		c.group(n.kind, false, func() {
			for i := range n.parts {
				c.node(&n.parts[i])
			}
		})
	case n.kind == language && n.not:
		c.group(allOf, false, func() {
			c.key(someLanguage, false)
			c.key(n.key, true)
		})
	case n.kind == language || n.kind == fact:
		c.key(n.key, n.not)
	case n.kind == phrase && len(n.words.folded) == 1:
		c.key(n.words.folded[0], n.not)
	default:
		c.group(allOf, n.not, func() { c.run(n) })
	}
}

func (c *compiler) run(n *node) {
	run := n.words.folded
	if len(run) == 1 {
		c.key(run[0], false)
	}
	for i := range min(len(run)-1, maxPairs) {
		c.key(pair(run[i], run[i+1]), false)
	}
	if n.kind == quotation {
		run = n.words.exact
	}
	if c.checks == nil {
		c.checks = new(checks)
	}
	c.steps = append(c.steps, step{kind: n.kind, size: 1, arg: int32(len(c.checks.runs))})
	c.checks.runs = append(c.checks.runs, run)
}

func (c *compiler) group(k kind, not bool, parts func()) {
	start := len(c.steps)
	c.steps = append(c.steps, step{kind: k, not: not})
	parts()
	c.steps[start].size = uint16(len(c.steps) - start)
}

func (c *compiler) key(k key, not bool) {
	c.steps = append(c.steps, step{kind: fact, not: not, size: 1, arg: c.terms.use(k)})
}

// holds evaluates the step at i for the entry whose keys ts has just marked.
func (p *program) holds(i int, ts *terms, t *Text) bool {
	switch s := p.steps[i]; s.kind {
	case fact:
		return ts.marked(s.arg) != s.not
	case allOf, anyOf:
		decisive := s.kind == anyOf
		for part := i + 1; part < i+int(s.size); part += int(p.steps[part].size) {
			if p.holds(part, ts, t) == decisive {
				return decisive != s.not
			}
		}
		return decisive == s.not
	case phrase:
		return hasRun(t.folded, p.checks.runs[s.arg])
	case quotation:
		return hasRun(t.exact, p.checks.runs[s.arg])
	default:
		return p.checks.circle.holds(t)
	}
}

// cover appends terms of which an entry must have one for the step at i to give the wanted result. It picks those
// that were seen least, and returns how often that was: infinity if the result needs no term.
func (p *program) cover(chosen []int32, i int, want bool, ts *terms) ([]int32, float64) {
	s, start := p.steps[i], len(chosen)
	want = want != s.not
	switch {
	case s.kind == fact && want:
		return append(chosen, s.arg), float64(ts.all[s.arg].seen) + 1
	case s.kind != allOf && s.kind != anyOf:
		return chosen, math.Inf(1)
	}
	least, sum := math.Inf(1), 0.0
	needsEvery := want == (s.kind == allOf) // so that one part's terms will do
	for part := i + 1; part < i+int(s.size); part += int(p.steps[part].size) {
		before := len(chosen)
		var cost float64
		chosen, cost = p.cover(chosen, part, want, ts)
		switch {
		case !needsEvery:
			sum += cost
		case cost < least:
			chosen, least = append(chosen[:start], chosen[before:]...), cost
		default:
			chosen = chosen[:before]
		}
	}
	if needsEvery {
		return chosen, least
	}
	return chosen, sum
}
