package feed

// A counterFinder finds the elements of an XML entry that count its views, likes or comments. Many feeds change in
// nothing else from one fetch to the next. Leaving these out of an entry's Digest saves parsing it to find that out, so
// package entry must never read them.
type counterFinder struct {
	spans []span
	open  token // the start tag of the counter that is being passed, or zero
}

func (f *counterFinder) reset() {
	f.spans = f.spans[:0]
	f.open = token{}
}

// readToken takes in the lexer's current token, which is inside the entry. Every counter has a prefix.
func (f *counterFinder) readToken(l *lexer) {
	switch {
	case l.localStart == l.nameStart:
	case f.open.end > 0:
		if l.closes(&f.open) {
			f.spans = append(f.spans, span{f.open.start, l.end})
			f.open = token{}
		}
	case !l.opensElement() || !isCounter(l.localNameOf(&l.token)):
	case l.kind == emptyTag:
		f.spans = append(f.spans, l.span)
	default:
		f.open = l.token
	}
}

// isCounter knows the counters of Media RSS, YouTube, Atom's threading extension and RSS 1.0's slash module.
func isCounter(localName []byte) bool {
	switch string(localName) {
	case "community", "statistics", "starRating", "total", "comments", "hit_parade":
		return true
	}
	return false
}
