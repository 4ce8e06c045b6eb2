package memory

// A rule finds the records of entries by a key. An entry and a record match only if no other of either has their key.
type rule struct {
	// key returns zero for traits that the rule does not apply to.
	key func(*traits) uint64
	// accept, if set, may still refuse a match.
	accept func(*parsedEntry, *record) bool
}

// A match is an entry and the position of its record.
type match struct {
	entry  *parsedEntry
	record int
}

// identify finds the record of each parsed entry that has one. The rules go from the surest to the least sure. An entry
// that none of them matches is new, because repeating an old entry is better than missing a new one.
func (u *update) identify() {
	u.identifyExact()
	u.kept += u.apply(rule{guidKey, hasSameGUID}, rule{linkKey, u.hasSameLink})

	// These are for entries whose guid and link, if they have any, are shared with others.
	u.apply(rule{key: func(t *traits) uint64 { return t.nameKey() ^ keyOf(t.anyDate(), t.look, t.files) }})
	datesMove := u.identifyRedated()
	u.identifyEdited((*traits).nameKey, datesMove)

	if u.identifyRenamed() {
		unnamed := func(*traits) uint64 { return 0 }
		for _, m := range u.identifyEdited(unnamed, false) {
			m.entry.renamed = true
		}
	}
}

// identifyExact finds the entries that differ from their records only in what nobody sees, such as their layout.
func (u *update) identifyExact() {
	byKey := make(map[uint64]*parsedEntry, len(u.parsed))
	for _, e := range u.parsed {
		byKey[e.exactKey()] = e
	}
	for i := range u.records {
		if e := byKey[u.records[i].exactKey()]; e != nil && e.record == none {
			u.pair([]match{{e, i}})
			u.kept++
		}
	}
}

func guidKey(t *traits) uint64 { return t.guid }
func linkKey(t *traits) uint64 { return t.link }

// hasSameGUID refuses a guid that has been used again for an entry that differs in every other way.
func hasSameGUID(e *parsedEntry, r *record) bool {
	c := compareContent(&e.traits, &r.traits)
	c.add(e.linkPath, r.linkPath)
	return c.agree > 0 || c.differ < 3
}

// hasSameLink is hasSameGUID for a link, which is used again far more often.
func (u *update) hasSameLink(e *parsedEntry, r *record) bool {
	if e.guid != r.guid && e.guid != 0 && r.guid != 0 {
		return false
	}
	c := compareContent(&e.traits, &r.traits)
	if len(u.copy.Entries) == 1 { // A feed of bulletins shows one at a time, and links each to the same page.
		return c.differ == 0 || c.differ == 1 && c.agree > 0
	}
	return c.agree > 0 || c.differ < 2 || r.hadRevision(e.revision())
}

// identifyRedated finds the entries that only their content identifies, in a feed that dates them with the clock. One
// entry with another date is a new occurrence of the same text, so it takes several, and none that has stayed as it was.
func (u *update) identifyRedated() (datesMove bool) {
	if u.kept > 0 {
		return false
	}
	matches := u.find(rule{key: func(t *traits) uint64 { return t.nameKey() ^ keyOf(t.look, t.files) }})
	if u.countTelling(matches) < 2 {
		return false
	}
	u.pair(matches)
	return true
}

// identifyEdited finds the entries that only their content identifies, when one part of that has been edited.
func (u *update) identifyEdited(nameKey func(*traits) uint64, datesMove bool) (matches []match) {
	keyWithDate := func(t *traits, part uint32) uint64 {
		switch {
		case part == 0:
			return 0
		case datesMove:
			return nameKey(t) ^ keyOf(part)
		}
		return nameKey(t) ^ keyOf(part, t.published)
	}
	byTitle := func(t *traits) uint64 { return keyWithDate(t, t.title) }
	byText := func(t *traits) uint64 { return keyWithDate(t, t.text) }
	byDate := func(t *traits) uint64 {
		if t.text != 0 {
			return 0
		}
		return keyWithDate(t, t.published)
	}
	// An edit takes its entry's place among others. An entry that has left, or that is alone, has been replaced.
	tookItsPlace := func(e *parsedEntry, r *record) bool {
		isRepeat := e.look == r.look && e.anyDate() != r.anyDate() && !datesMove
		return r.left == 0 && len(u.copy.Entries) > 1 && !isRepeat
	}
	for _, key := range [...]func(*traits) uint64{byTitle, byText, byDate} {
		found := u.find(rule{key, tookItsPlace})
		u.pair(found)
		matches = append(matches, found...)
	}
	return matches
}

// identifyRenamed finds the entries whose guid or link has been rewritten. It reports whether the whole feed has been.
func (u *update) identifyRenamed() (wholeFeed bool) {
	moved := 0
	for _, r := range [...]rule{{movedGUIDKey, hasSameContent}, {key: movedLinkKey}} {
		moved += u.pairRenamed(u.find(r))
	}

	// What follows goes by the content alone, which is trusted only if it holds for several entries at once.
	samePage := u.find(rule{samePageKey, func(e *parsedEntry, r *record) bool { return e.published != 0 || u.kept == 0 && mayBeRenamed(e, r) }})
	isOnlyEntry := len(samePage) == 1 && len(u.copy.Entries) == 1 && samePage[0].entry.published != 0
	if u.countTelling(samePage) > 1 || isOnlyEntry {
		moved += u.pairRenamed(samePage)
	}
	// Where guids are being rewritten, a link is enough for an entry that has been edited as well.
	if moved > 0 {
		u.pairRenamed(u.find(rule{linkKey, hasSameContent}))
	}
	if u.kept > 0 {
		return false
	}
	for _, key := range [...]func(*traits) uint64{samePageKey, sameContentKey, redatedPageKey} {
		if matches := u.find(rule{key, mayBeRenamed}); moved+u.countTelling(matches) > 1 {
			moved += u.pairRenamed(matches)
		}
	}
	return moved > 1
}

// mayBeRenamed refuses the next issue of a bulletin. That repeats an old text, but has a guid of its own, and another
// date or, if it has no date, other files.
func mayBeRenamed(e *parsedEntry, r *record) bool {
	if e.guid == 0 || e.guid == e.link {
		return true
	}
	return e.anyDate() == r.anyDate() && (e.anyDate() != 0 || e.files == r.files)
}

// countTelling counts the matches by content that suggest a rewritten feed: those with the same date, and those that
// replace an entry of the last copy. Among the many entries that have left a busy feed, some match by chance. A fat ping
// replaces nothing.
func (u *update) countTelling(matches []match) (count int) {
	isFatPing := u.copy.Partial && u.copy.Current
	for _, m := range matches {
		r := &u.records[m.record]
		hasSameDate := r.anyDate() != 0 && r.anyDate() == m.entry.anyDate()
		if hasSameDate || r.left == 0 && !isFatPing {
			count++
		}
	}
	return count
}

// movedGUIDKey is for a guid that has moved to another host.
func movedGUIDKey(t *traits) uint64 { return keyIf(t.guidPath != 0, t.guidPath, t.title) }

func hasSameContent(e *parsedEntry, r *record) bool {
	c := compareContent(&e.traits, &r.traits)
	return c.differ == 0 || c.differ == 1 && c.agree > 1
}

// movedLinkKey is for a dated entry with the same link, perhaps on another host, whatever its guid.
func movedLinkKey(t *traits) uint64 {
	return keyIf(t.linkPath != 0 && t.published != 0, t.linkPath, t.title, t.text, t.published)
}

// samePageKey is for an entry with another guid, or with a session's id in its link's query. A title alone is too
// little to go by.
func samePageKey(t *traits) uint64 {
	return keyIf(t.page|t.text|t.published != 0, t.page, t.title, t.text, t.published)
}

func sameContentKey(t *traits) uint64 {
	return keyIf(t.text|t.published != 0, t.title, t.text, t.published)
}

func redatedPageKey(t *traits) uint64 {
	return keyIf(t.text != 0 && t.page != 0, t.page, t.title, t.text)
}

func keyIf(applies bool, hashes ...uint32) uint64 {
	if !applies {
		return 0
	}
	return keyOf(hashes...)
}

// A comparison counts the parts in which two entries agree and differ. A part that both lack does not count.
type comparison struct{ agree, differ int }

func compareContent(a, b *traits) (c comparison) {
	c.add(a.title, b.title)
	c.add(a.text, b.text)
	c.add(a.published, b.published)
	return c
}

func (c *comparison) add(a, b uint32) {
	if a != b {
		c.differ++
	} else if a != 0 {
		c.agree++
	}
}

// apply pairs what each rule matches, and returns the number of matches.
func (u *update) apply(rules ...rule) (paired int) {
	for _, r := range rules {
		matches := u.find(r)
		u.pair(matches)
		paired += len(matches)
	}
	return paired
}

// find returns a rule's matches among the entries and records that have none yet.
func (u *update) find(r rule) (matches []match) {
	type holders struct {
		match
		count int // of the entries and the records that have the key
	}
	byKey := map[uint64]holders{}
	for _, e := range u.parsed {
		if key := r.key(&e.traits); e.record == none && key != 0 {
			byKey[key] = holders{match{e, none}, byKey[key].count + 1}
		}
	}
	if len(byKey) == 0 {
		return nil
	}
	for i := range u.records {
		key := r.key(&u.records[i].traits)
		if h, ok := byKey[key]; ok {
			byKey[key] = holders{match{h.entry, i}, h.count + 1}
		}
	}
	for _, h := range byKey {
		isUnique := h.count == 2 && h.record != none
		if isUnique && !u.inCopy[h.record] && (r.accept == nil || r.accept(h.entry, &u.records[h.record])) {
			matches = append(matches, h.match)
		}
	}
	return matches
}

func (u *update) pair(matches []match) {
	for _, m := range matches {
		m.entry.record = m.record
		u.inCopy[m.record] = true
	}
}

func (u *update) pairRenamed(matches []match) int {
	u.pair(matches)
	for _, m := range matches {
		m.entry.renamed = true
	}
	return len(matches)
}
