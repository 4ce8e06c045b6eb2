// Package track reads queries in the syntax of Superfeedr's Track, and finds those that an entry matches. It opens no
// connection.
package track

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// The limits of a query.
const (
	MaxLength = 1024 // bytes
	MaxTerms  = 32
	MaxDepth  = 8 // of brackets
)

// A Query selects entries. One with neither terms nor a circle selects them all. It never changes.
type Query struct {
	root   node
	circle *circle
}

// Parameters are the parts of a query as they were written. Any may be empty, but the last three go together.
type Parameters struct{ Terms, Lat, Lon, Within string }

// New reads a query. A fault in its terms is a *SyntaxError.
func New(p Parameters) (*Query, error) {
	root, err := parse(p.Terms)
	if err != nil {
		return nil, err
	}
	c, err := readCircle(p)
	if err != nil {
		return nil, err
	}
	return &Query{root: root, circle: c}, nil
}

// Decode reads the query string of a topic. It refuses what it does not know, since a misspelled name would select
// every entry.
func Decode(rawQuery string) (*Query, error) {
	values, err := url.ParseQuery(strings.ReplaceAll(rawQuery, ";", "%3B"))
	if err != nil {
		return nil, fmt.Errorf("the query is not URL-encoded: %w", err)
	}
	var p Parameters
	var format string
	places := map[string]*string{"query": &p.Terms, "lat": &p.Lat, "lon": &p.Lon, "within": &p.Within, "format": &format}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch place := places[strings.ToLower(name)]; {
		case place == nil:
			return nil, fmt.Errorf("%.40q is not a parameter; they are query, lat, lon and within", name)
		case len(values[name]) > 1 || *place != "":
			return nil, fmt.Errorf("%s is given twice", name)
		default:
			*place = values[name][0]
		}
	}
	if format != "" && !strings.EqualFold(format, "atom") {
		return nil, fmt.Errorf("a query's feed is Atom, and not %.40q; for JSON, subscribe with format=json beside hub.topic", format)
	}
	return New(p)
}

// Parameters returns the canonical form. Queries that differ only in spacing, order, repeats, needless brackets or
// the case of unquoted words have the same.
func (q *Query) Parameters() Parameters {
	p := Parameters{Terms: q.root.text}
	if c := q.circle; c != nil {
		p.Lat, p.Lon, p.Within = decimal(c.lat), decimal(c.lon), decimal(c.km)
	}
	return p
}

// Encode returns the canonical form as the query string of a topic.
func (q *Query) Encode() string {
	p := q.Parameters()
	encoded := "query=" + url.QueryEscape(p.Terms)
	if q.circle != nil {
		encoded += "&lat=" + p.Lat + "&lon=" + p.Lon + "&within=" + p.Within
	}
	return encoded
}

// String describes the query to people.
func (q *Query) String() string {
	p := q.Parameters()
	if q.circle == nil {
		return cmp.Or(p.Terms, "every entry")
	}
	return fmt.Sprintf("%s, within %s km of %s, %s", cmp.Or(p.Terms, "every entry"), p.Within, p.Lat, p.Lon)
}

// Matches tries one query. For many there is Index.
func (q *Query) Matches(t *Text) bool {
	return (q.circle == nil || q.circle.holds(t)) && q.root.matches(t)
}

type kind uint8

const (
	allOf     kind = iota
	anyOf          // of two or more
	phrase         // one word, or several in a row, in any case
	quotation      // likewise, in just this case
	fact           // a site or a link
	language
	area // only in an Index
)

// A node is a term or a group. Only terms are negated.
type node struct {
	kind  kind
	not   bool
	text  string // canonical
	parts []node // of a group
	words words  // of a phrase or quotation
	key   key    // of a fact or language
}

func (n *node) matches(t *Text) bool {
	switch n.kind {
	case allOf, anyOf:
		for i := range n.parts {
			if n.parts[i].matches(t) == (n.kind == anyOf) {
				return n.kind == anyOf
			}
		}
		return n.kind == allOf
	case phrase:
		return hasRun(t.folded, n.words.folded) != n.not
	case quotation:
		return hasRun(t.exact, n.words.exact) != n.not
	case language:
		// As at Superfeedr, an entry of unknown language fails the negation too.
		return slices.Contains(t.facts, someLanguage) && slices.Contains(t.facts, n.key) != n.not
	default:
		return slices.Contains(t.facts, n.key) != n.not
	}
}

// negated takes a negation down to the terms, by De Morgan's laws.
func (n node) negated() node {
	if n.kind != allOf && n.kind != anyOf {
		if n.not = !n.not; n.not {
			n.text = "-" + n.text
		} else {
			n.text = n.text[len("-"):]
		}
		return n
	}
	parts := make([]node, len(n.parts))
	for i, part := range n.parts {
		parts[i] = part.negated()
	}
	if n.kind == allOf {
		return group(anyOf, parts)
	}
	return group(allOf, parts)
}

// group joins nodes in canonical form.
func group(k kind, nodes []node) node {
	g := node{kind: k}
	for _, n := range nodes {
		if n.kind == k {
			g.parts = append(g.parts, n.parts...)
		} else {
			g.parts = append(g.parts, n)
		}
	}
	rank := func(n node) int {
		if n.not {
			return 1
		}
		return 0
	}
	slices.SortFunc(g.parts, func(a, b node) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.text, b.text)) })
	if g.parts = slices.CompactFunc(g.parts, func(a, b node) bool { return a.text == b.text }); len(g.parts) == 1 {
		return g.parts[0]
	}
	texts := make([]string, len(g.parts))
	for i, part := range g.parts {
		if texts[i] = part.text; part.kind == anyOf {
			texts[i] = "(" + part.text + ")"
		}
	}
	if g.text = strings.Join(texts, " "); k == anyOf {
		g.text = strings.Join(texts, " | ")
	}
	return g
}
