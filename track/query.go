// Package track parses queries in the syntax of Superfeedr's Track, and finds the queries that an entry matches. It
// opens no connection.
//
// New and Decode parse a Query into a tree (parse.go, node.go). Read reduces an entry to a Text, which holds hashes,
// called keys, of its words and attributes (text.go, words.go). Query.Matches tries one query against a Text, and an
// Index finds the matches among many queries without trying them all (index.go).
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
	MaxLength = 1024 // in bytes
	MaxTerms  = 32
	MaxDepth  = 8 // of nested brackets
)

// A Query selects entries by their terms, by a circle on the map, or by both. A Query with neither selects every entry.
// A Query is immutable.
type Query struct {
	root   node
	circle *circle // nil if the query has none
}

// Parameters are the parts of a query as they were written. Any may be empty, but Lat, Lon and Within must be given
// together.
type Parameters struct{ Terms, Lat, Lon, Within string }

// New parses a query. If the fault is in its terms, the error is a *SyntaxError.
func New(p Parameters) (*Query, error) {
	root, err := parseTerms(p.Terms)
	if err != nil {
		return nil, err
	}
	c, err := parseCircle(p)
	if err != nil {
		return nil, err
	}
	return &Query{root: root, circle: c}, nil
}

// Decode parses the query string of a topic's URL. It refuses an unknown parameter, because a query whose parameter is
// misspelled would otherwise select every entry.
func Decode(rawQuery string) (*Query, error) {
	values, err := url.ParseQuery(strings.ReplaceAll(rawQuery, ";", "%3B"))
	if err != nil {
		return nil, fmt.Errorf("the query is not URL-encoded: %w", err)
	}
	var p Parameters
	var format string
	fields := map[string]*string{"query": &p.Terms, "lat": &p.Lat, "lon": &p.Lon, "within": &p.Within, "format": &format}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		field := fields[strings.ToLower(name)]
		if field == nil {
			return nil, fmt.Errorf("%.40q is not a parameter; they are query, lat, lon and within", name)
		}
		if len(values[name]) > 1 || *field != "" {
			return nil, fmt.Errorf("%s is given twice", name)
		}
		*field = values[name][0]
	}
	if format != "" && !strings.EqualFold(format, "atom") {
		return nil, fmt.Errorf("a query's feed is Atom, and not %.40q; for JSON, subscribe with format=json beside hub.topic", format)
	}
	return New(p)
}

// Parameters returns the query's canonical form. Queries have the same canonical form if they differ only in spacing,
// order, repeats, needless brackets or the case of unquoted words.
func (q *Query) Parameters() Parameters {
	p := Parameters{Terms: q.root.text}
	if q.circle != nil {
		p.Lat = formatNumber(q.circle.lat)
		p.Lon = formatNumber(q.circle.lon)
		p.Within = formatNumber(q.circle.radius)
	}
	return p
}

// Encode returns the canonical form as the query string of a topic's URL.
func (q *Query) Encode() string {
	p := q.Parameters()
	encoded := "query=" + url.QueryEscape(p.Terms)
	if q.circle != nil {
		encoded += "&lat=" + p.Lat + "&lon=" + p.Lon + "&within=" + p.Within
	}
	return encoded
}

// String describes the query for people to read.
func (q *Query) String() string {
	p := q.Parameters()
	terms := cmp.Or(p.Terms, "every entry")
	if q.circle == nil {
		return terms
	}
	return fmt.Sprintf("%s, within %s km of %s, %s", terms, p.Within, p.Lat, p.Lon)
}

// Matches reports whether the query selects an entry. To try many queries, use an Index.
func (q *Query) Matches(t *Text) bool {
	if q.circle != nil && !q.circle.contains(t) {
		return false
	}
	return q.root.matches(t)
}
