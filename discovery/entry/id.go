package entry

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (r *Reader) setID(e *Entry, label Label) {
	e.ID = label.ID
	if e.ID == "" {
		e.ID = r.IDOf(e)
	}
	e.DerivedID = ""
	switch {
	case label.Copied:
		e.IRI = e.GUID
	case asIRI(e.ID) == "": // An id such as "42" is unique only within its feed.
		e.IRI = deriveID(r.Feed.URL, e.ID)
	}
	if e.GUID != "" && (e.GUID == e.AtomID() || asIRI(e.GUID) != "") {
		e.GUID = ""
	}
}

// IDOf returns the id of a parsed entry that is seen for the first time.
func (r *Reader) IDOf(e *Entry) string {
	if len(e.GUID) > maxURLLength {
		return deriveID(r.Feed.URL, e.GUID)
	}
	return cmp.Or(e.GUID, e.DerivedID)
}

// derivedIDOf returns an id for an entry that has none, from the part of the entry that is least likely to be edited.
// Subscribers have stored these ids. So they depend neither on where the feed redirects to, nor on how its HTML and
// its dates are normalised.
func (r *Reader) derivedIDOf(d *draft, raw []byte) string {
	if r.unredirected != nil {
		other := r.unredirected()
		again := other.readDraft(raw)
		return other.derivedIDOf(&again, raw)
	}
	f := &r.Feed
	if d.Link != "" && d.Link != f.Link {
		return d.Link
	}
	if len(d.Enclosures) > 0 {
		return deriveID(f.URL, d.Enclosures[0].URL)
	}
	date := cmp.Or(dateInID(d.published.text), dateInID(d.created.text))
	if d.Title != "" && !date.IsZero() {
		return deriveID(f.URL, d.Title, date.Format(time.RFC3339))
	}
	return deriveID(f.URL, d.Title, date.Format(time.RFC3339), cmp.Or(d.content.markup, d.summary.markup))
}

// zonesInIDs are the time zones that dateInID knows. Adding one would change ids.
var zonesInIDs = strings.Fields(`est edt cst cdt mst mdt pst pdt akst akdt hst brt west bst cet cest mez mesz eet eest msk
	hkt sgt awst jst kst acst acdt aest aedt nzst nzdt wat sast pkt ict wib wita myt pht nst ndt`)

// dateInID reads a date as a part of a derived id. There it need not be the true instant, but it must stay the same from
// one release to the next, while parseDate learns more zones and languages.
func dateInID(text string) time.Time {
	return readDate(text, func(text string) time.Time {
		before, clock, after, ok := cutTimeOfDay(strings.ToLower(text))
		if !ok {
			return time.Time{}
		}
		rest := before + " " + after
		month := 0
		for word := range words(rest) {
			if !clock.hasOffset && slices.Contains(zonesInIDs, word) {
				clock.offset = zoneOffsets[word]
				clock.hasOffset = true
			} else {
				month = cmp.Or(monthPrefixes.find(word), month)
			}
		}
		return clock.on(midnightOf(rest, month), time.UTC)
	})
}

// OtherID returns an id for a parsed entry whose IDOf another entry has. Each attempt gives a different one.
func (r *Reader) OtherID(e *Entry, attempt int) string {
	parts := []string{r.Feed.URL, e.GUID, e.Link, e.Title, e.Published.Format(time.RFC3339), e.Summary, e.Content, strconv.Itoa(attempt)}
	for _, enclosure := range e.Enclosures {
		parts = append(parts, enclosure.URL)
	}
	return deriveID(parts...)
}

// deriveID returns a UUID that depends only on parts (RFC 9562, appendix B.2).
func deriveID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	sum[6] = sum[6]&0x0F | 0x80 // version 8
	sum[8] = sum[8]&0x3F | 0x80 // the RFC's variant
	digits := hex.EncodeToString(sum[:16])
	return "urn:uuid:" + digits[:8] + "-" + digits[8:12] + "-" + digits[12:16] + "-" + digits[16:20] + "-" + digits[20:]
}
