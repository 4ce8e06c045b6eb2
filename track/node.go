package track

import (
	"slices"
	"strings"
)

// A kind says what a node of a query, or a step of a program, tests.
type kind uint8

const (
	allOf     kind = iota // every one of its parts matches
	anyOf                 // at least one of its two or more parts matches
	phrase                // the entry has one word, or several in a row, in any letter case
	quotation             // like phrase, but in exactly this letter case
	hasKey                // the entry has a key: in a node, that of a site or a link
	language              // the entry is in a language; only in a node
	inCircle              // the entry's point is within the query's circle; only in a step
)

func (k kind) isGroup() bool { return k == allOf || k == anyOf }

// A node is a term or a group of nodes. The zero node is an empty allOf group, which matches every entry.
type node struct {
	kind    kind
	negated bool   // never set for a group
	text    string // the canonical form
	parts   []node // of a group
	words   words  // of a phrase or a quotation
	key     key    // of hasKey or language
}

func (n *node) matches(t *Text) bool {
	var found bool
	switch n.kind {
	case allOf:
		for i := range n.parts {
			if !n.parts[i].matches(t) {
				return false
			}
		}
		return true
	case anyOf:
		for i := range n.parts {
			if n.parts[i].matches(t) {
				return true
			}
		}
		return false
	case phrase:
		found = containsSequence(t.folded, n.words.folded)
	case quotation:
		found = containsSequence(t.exact, n.words.exact)
	case language:
		// As at Superfeedr, an entry in an unknown language matches neither language:fr nor -language:fr.
		if !slices.Contains(t.attributes, knownLanguageKey) {
			return false
		}
		found = slices.Contains(t.attributes, n.key)
	default:
		found = slices.Contains(t.attributes, n.key)
	}
	return found != n.negated
}

// negate returns the negation of n. It negates a group by negating its terms, according to De Morgan's laws.
func (n node) negate() node {
	if !n.kind.isGroup() {
		n.negated = !n.negated
		if n.negated {
			n.text = "-" + n.text
		} else {
			n.text = strings.TrimPrefix(n.text, "-")
		}
		return n
	}
	parts := make([]node, len(n.parts))
	for i, part := range n.parts {
		parts[i] = part.negate()
	}
	if n.kind == allOf {
		return newGroup(anyOf, parts)
	}
	return newGroup(allOf, parts)
}

// newGroup joins nodes into a group in canonical form: nested groups of the same kind are flattened, the parts are
// sorted and not repeated, and a group of one part is that part.
func newGroup(k kind, nodes []node) node {
	var parts []node
	for _, n := range nodes {
		if n.kind == k {
			parts = append(parts, n.parts...)
		} else {
			parts = append(parts, n)
		}
	}
	slices.SortFunc(parts, compareNodes)
	parts = slices.CompactFunc(parts, func(a, b node) bool { return a.text == b.text })
	if len(parts) == 1 {
		return parts[0]
	}
	return node{kind: k, parts: parts, text: groupText(k, parts)}
}

// compareNodes orders nodes by their text, with the negated ones last.
func compareNodes(a, b node) int {
	switch {
	case a.negated == b.negated:
		return strings.Compare(a.text, b.text)
	case a.negated:
		return 1
	default:
		return -1
	}
}

// groupText returns the canonical form of a group with these parts.
func groupText(k kind, parts []node) string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		if part.kind == anyOf {
			texts[i] = "(" + part.text + ")"
		} else {
			texts[i] = part.text
		}
	}
	if k == anyOf {
		return strings.Join(texts, " | ")
	}
	return strings.Join(texts, " ")
}
