package feed

// A layout records where the parts of a feed are in its text, so that the feed can be rewritten without another scan.
type layout struct {
	start    feedStart
	recovery bool // the scan needed the walker's recovery mode
	end      int  // the offset after the root element

	// entryRuns are the runs of entries that have only white space between them. WithEntries puts the new entries in place of
	// the first run, so a feed without entries has one run that marks where they would go.
	entryRuns []span
	// beforeEntries and afterEntries turn an empty parent, such as <channel/>, into a pair of tags around the entries.
	beforeEntries, afterEntries string

	// endTags are what a feed that is cut short lacks after its last entry.
	endTags string

	// jsonItems spans a JSON Feed's "items" member, from the end of its key to the end of its value.
	jsonItems span
}

func (l *layout) addEntry(text []byte, entry span) {
	if len(l.entryRuns) > 0 {
		last := &l.entryRuns[len(l.entryRuns)-1]
		if isBlank(text[last.end:entry.start]) {
			last.end = entry.end
			return
		}
	}
	l.entryRuns = append(l.entryRuns, entry)
}

// finish records where the feed ends and, if it has no entries, where they would go.
func (l *layout) finish(w *walker) {
	l.end = w.rootEnd
	if l.end == 0 {
		l.end = len(w.text)
		l.endTags = w.endTagOf(&w.root)
		if w.parent != w.root && w.parent.kind == startTag {
			l.endTags = w.endTagOf(&w.parent) + l.endTags
		}
	}
	if len(l.entryRuns) > 0 {
		return
	}
	if w.parent.kind == emptyTag {
		l.entryRuns = []span{{w.parent.end - len("/>"), w.parent.end}}
		l.beforeEntries = ">"
		l.afterEntries = w.endTagOf(&w.parent)
		return
	}
	at := max(w.parent.end, w.parentEnd)
	l.entryRuns = []span{{at, at}}
}
