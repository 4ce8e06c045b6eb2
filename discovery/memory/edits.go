package memory

import (
	"slices"
	"time"

	"rsscloud/discovery/entry"
)

const (
	// cacheLife is how long after it was last seen an entry's earlier revision is taken for an old copy from a cache.
	cacheLife = 3 * 24 * time.Hour
	// tokenLife is how long after it last did so a feed is still expected to put fresh tokens in its URLs.
	tokenLife = 30 * 24 * time.Hour
)

// A difference is how far an entry differs from its record.
type difference uint8

const (
	invisible difference = iota // no reader would see it
	inTokens                    // only in the queries or the folders of its URLs
	inFiles                     // only in its link, or in the names of the files that it points to
	visible
)

func differenceOf(e *parsedEntry, r *record) difference {
	switch {
	case e.look != r.look:
		return visible
	case e.files != r.files || e.link != r.link && !e.renamed:
		return inFiles
	case e.tokens != r.tokens:
		return inTokens
	}
	return invisible
}

// A survey is what the parsed entries say about their copy as a whole.
type survey struct {
	differences [visible + 1]int // how many entries have each
	hasNew      bool
	datesMove   bool // an entry that is otherwise the same has another date
}

func (u *update) survey() (s survey) {
	for _, e := range u.parsed {
		if e.record == none {
			s.hasNew = true
			continue
		}
		r := &u.records[e.record]
		d := differenceOf(e, r)
		s.differences[d]++
		s.datesMove = s.datesMove || d == invisible && (e.updated != r.updated || e.published != r.published)
	}
	return s
}

// findEdits brings the records of the parsed entries up to date, and marks the entries that readers must be told of.
func (u *update) findEdits() {
	u.excuseSessionIDs()
	s := u.survey()
	// A publisher replaces one file at a time. If most of them have other names, the names hold tokens.
	namesHoldTokens := u.isMost(s.differences[inFiles])
	expectsTokens := u.freshTokens.within(tokenLife, u.now)
	if s.differences[inTokens] > 1 || namesHoldTokens {
		u.freshTokens = u.now
	}

	for _, e := range u.parsed {
		if e.record == none {
			continue
		}
		r := &u.records[e.record]
		d := differenceOf(e, r)
		if d == inFiles && namesHoldTokens {
			d = inTokens
		}
		switch {
		case d == invisible:
		case d == inTokens && (expectsTokens || r.tokenChanged):
			u.freshTokens = u.now
		case u.isFromOldCopy(e, r, s):
			r.earlierSeen = u.now
			if e.guid != r.guid {
				// The guid follows those of the other entries, so that it changes back together with them. Without its
				// digest, the entry is parsed again when that happens.
				r.guid = e.guid
				r.guidPath = e.guidPath
				r.digest = 0
			}
			continue
		default:
			e.change = entry.Edited
			r.noteRevision(u.now)
		}
		r.digest = u.copy.Entries[e.index].Digest
		r.traits = e.traits
		r.tokenChanged = d == inTokens
	}
}

// excuseSessionIDs counts links as only renamed if most of them have another query at once, for the same page.
func (u *update) excuseSessionIDs() {
	var requeried []*parsedEntry
	for _, e := range u.parsed {
		if e.record != none && e.page == u.records[e.record].page && e.linkPath != u.records[e.record].linkPath {
			requeried = append(requeried, e)
		}
	}
	if !u.isMost(len(requeried)) {
		return
	}
	for _, e := range requeried {
		e.renamed = true
	}
}

// isMost reports whether so many entries are several, and at least half of the copy.
func (u *update) isMost(entries int) bool { return entries > 1 && 2*entries >= len(u.copy.Entries) }

// isFromOldCopy reports whether an entry differs from its record only because a cache has served a copy from before its
// last edit. If the publisher has really undone the edit, readers are told together with the next new entry.
func (u *update) isFromOldCopy(e *parsedEntry, r *record, s survey) bool {
	if u.copy.Current || s.hasNew {
		return false
	}
	if e.updated != 0 && r.updated != 0 && e.updated != r.updated && !s.datesMove {
		isRecent := r.firstSeen.within(cacheLife, u.now) || r.earlierSeen.within(cacheLife, u.now)
		return e.updated < r.updated && isRecent
	}
	// RSS has no date of update, so a status that changes back shows it by a later date of publication.
	if r.published != 0 && e.published > r.published && !s.datesMove {
		return false
	}
	return r.hadRevision(e.revision()) && r.earlierSeen.within(cacheLife, u.now)
}

// hadRevision reports whether a revision is one of the record's earlier ones, and not its present one.
func (r *record) hadRevision(revision uint32) bool {
	return revision != r.revision() && slices.Contains(r.earlier[:], revision)
}

// noteRevision remembers the record's present revision, which is about to be replaced.
func (r *record) noteRevision(now seconds) {
	copy(r.earlier[1:], r.earlier[:])
	r.earlier[0] = r.revision()
	r.earlierSeen = now
}
