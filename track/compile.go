package track

// maxPairs limits how many pairs of adjacent words of a phrase are looked up as keys before the entry is searched for
// the whole phrase.
const maxPairs = 4

// A compiler turns a Query into a program.
type compiler struct {
	program
	keys *keyTable
}

// compile returns the program for q. It acquires a slot in keys for each hasKey step.
func compile(q *Query, keys *keyTable) program {
	c := compiler{keys: keys}
	if q.circle == nil {
		c.addNode(&q.root)
	} else {
		c.addNodeInCircle(&q.root, q.circle)
	}
	// An Index may hold millions of programs, so copy the steps to a slice without spare capacity.
	steps := make([]step, len(c.steps))
	copy(steps, c.steps)
	return program{steps: steps, operands: c.operands}
}

// addNodeInCircle adds the steps for a query with a circle. The circle's cells come first: they are cheap to test, and
// can serve as triggers.
func (c *compiler) addNodeInCircle(n *node, area *circle) {
	c.operands = &operands{circle: area}
	all := c.openGroup(allOf, false)

	anyCell := c.openGroup(anyOf, false)
	for _, k := range area.cellKeys() {
		c.addKey(k, false)
	}
	c.closeGroup(anyCell)

	c.addNode(n)
	c.steps = append(c.steps, step{kind: inCircle, size: 1})
	c.closeGroup(all)
}

func (c *compiler) addNode(n *node) {
	switch {
	case n.kind.isGroup():
		group := c.openGroup(n.kind, false)
		for i := range n.parts {
			c.addNode(&n.parts[i])
		}
		c.closeGroup(group)
	case n.kind == language && n.negated: // The entry's language must be known, and be another one.
		group := c.openGroup(allOf, false)
		c.addKey(knownLanguageKey, false)
		c.addKey(n.key, true)
		c.closeGroup(group)
	case n.kind == language || n.kind == hasKey:
		c.addKey(n.key, n.negated)
	case n.kind == phrase && len(n.words.folded) == 1:
		c.addKey(n.words.folded[0], n.negated)
	case n.kind == phrase && len(n.words.folded) == 2:
		c.addKey(pairKey(n.words.folded[0], n.words.folded[1]), n.negated)
	default:
		c.addPhrase(n)
	}
}

// addPhrase adds the steps for a phrase or a quotation. They test first for keys that every matching entry has, so that
// few entries need to be searched.
func (c *compiler) addPhrase(n *node) {
	group := c.openGroup(allOf, n.negated)
	folded := n.words.folded
	if len(folded) == 1 {
		c.addKey(folded[0], false)
	}
	for i := range min(len(folded)-1, maxPairs) {
		c.addKey(pairKey(folded[i], folded[i+1]), false)
	}

	sequence := folded
	if n.kind == quotation {
		sequence = n.words.exact
	}
	if c.operands == nil {
		c.operands = new(operands)
	}
	c.steps = append(c.steps, step{kind: n.kind, size: 1, arg: int32(len(c.operands.phrases))})
	c.operands.phrases = append(c.operands.phrases, sequence)
	c.closeGroup(group)
}

func (c *compiler) addKey(k key, negated bool) {
	c.steps = append(c.steps, step{kind: hasKey, negated: negated, size: 1, arg: c.keys.acquire(k)})
}

// openGroup adds a group, and returns its position. The steps that are added until closeGroup are its parts.
func (c *compiler) openGroup(k kind, negated bool) int {
	c.steps = append(c.steps, step{kind: k, negated: negated})
	return len(c.steps) - 1
}

func (c *compiler) closeGroup(position int) {
	c.steps[position].size = uint16(len(c.steps) - position)
}
