package entry

import (
	"iter"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// maxDateLength is the length above which a text is not worth trying as an informal date.
const maxDateLength = 200

// maxOffset is the largest UTC offset that any place has, in minutes.
const maxOffset = 14 * 60

// timeOfDayPattern matches a time of day and the UTC offset that follows it, in lower case.
var timeOfDayPattern = regexp.MustCompile(
	`t?(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?` + // groups 1 to 3: the hour, minute and second
		`\s*(?:([ap])\.?m\b\.?)?` + // group 4: a for a.m., or p for p.m.
		`\s*(z\b|gmt|utc?)?` + // group 5: a name for UTC
		`\s*(?:([+-])(\d\d?):?(\d\d)?\b)?`) // groups 6 to 8: the offset's sign, hours and minutes

// compactLayouts are the layouts, in lower case, whose numbers cannot be told apart by the separators between them.
var compactLayouts = []string{
	"20060102", "20060102t150405z", "20060102t150405-0700", "20060102150405", "20060102t15:04:05", "2006-01", "2006",
}

// parseDate returns a date in UTC. It returns the zero time if the date is unreadable, if it is ambiguous as 01/02/2024
// is, or if its time zone is unknown or ambiguous. A date without a time zone is taken to be in UTC.
func parseDate(text string) time.Time { return readDate(text, parseInformalDate) }

// readDate reads a date in one of the formats that programs write, and leaves any other to the function informal.
func readDate(text string, informal func(text string) time.Time) time.Time {
	t, ok := parseStandardDate(text)
	if !ok && text != "" && len(text) <= maxDateLength {
		// Dates that were formatted for people may have non-breaking spaces and a Unicode minus sign.
		text = strings.Join(strings.Fields(text), " ")
		text = strings.ReplaceAll(text, "\u2212", "-")
		t, ok = parseCompactDate(strings.ToLower(text))
		if !ok {
			t = informal(text)
		}
	}
	t = t.UTC()
	// Programs write the start of 1970 or the year 1 when they have no date.
	if t.Year() < 1000 || t.Year() > 9999 || t.Unix() == 0 {
		return time.Time{}
	}
	return t
}

// parseStandardDate reads the formats that the standards ask for, which nearly all feeds use.
func parseStandardDate(text string) (t time.Time, ok bool) {
	var layout string
	switch {
	case len(text) < len("2006-01-02T15:04:05Z"):
		return time.Time{}, false
	case text[4] == '-':
		layout = time.RFC3339
	case strings.HasSuffix(text, " GMT"):
		layout = "Mon, 2 Jan 2006 15:04:05 GMT"
	default:
		layout = "Mon, 2 Jan 2006 15:04:05 -0700"
	}
	t, err := time.ParseInLocation(layout, text, time.UTC)
	return t, err == nil
}

func parseCompactDate(text string) (t time.Time, ok bool) {
	if t, ok := parseUnixTime(text); ok {
		return t, true
	}
	for _, layout := range compactLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// parseUnixTime reads the seconds since 1970, or the milliseconds as JavaScript counts them.
func parseUnixTime(text string) (t time.Time, ok bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return time.Time{}, false
	}
	switch len(text) {
	case 10:
		return time.Unix(n, 0), true
	case 13:
		return time.Unix(n/1000, 0), true
	default:
		return time.Time{}, false
	}
}

// parseInformalDate reads a date whose parts may be in any order.
func parseInformalDate(text string) time.Time {
	text, zoneName := cutZoneName(text)
	// Brackets hold a comment or a zone. Without them, an offset in brackets is read as any other is.
	lower := bracketRemover.Replace(strings.ToLower(text))
	before, clock, after, ok := cutTimeOfDay(lower)
	if !ok {
		return time.Time{}
	}

	var month int
	var zoneWords []string
	if clock.isGiven && strings.ContainsFunc(before, unicode.IsDigit) {
		// What follows the time is not searched for a month, because zones have names such as Novosibirsk.
		month = lastMonthIn(before)
		after = clock.cutLateOffset(after)
		zoneWords = zoneWordsIn(after)
	} else {
		month, zoneWords = monthAndZoneIn(before+" "+after, text)
	}

	location := time.UTC
	if !clock.hasOffset {
		location = locationOf(zoneName, zoneWords, clock.saysUTC)
	}
	if location == nil || max(clock.offset, -clock.offset) > maxOffset {
		return time.Time{}
	}
	return clock.on(midnightOf(before+" "+after, month), location)
}

var bracketRemover = strings.NewReplacer("(", " ", ")", " ", "[", " ", "]", " ")

// words yields the runs of letters in text.
func words(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) })
}

// monthAndZoneIn reads the words of a date that has its time first, or has none, so that the place of a word says
// nothing. A short word that the original has in capitals is taken for a zone, if it means nothing else.
func monthAndZoneIn(text, original string) (month int, zoneWords []string) {
	for word := range words(text) {
		switch {
		case isZoneAbbreviation(word):
			zoneWords = append(zoneWords, word)
		case monthOf(word) > 0:
			month = monthOf(word)
		case len(word) >= 3 && len(word) <= 5 && mayNameZone(word) && strings.Contains(original, " "+strings.ToUpper(word)):
			zoneWords = append(zoneWords, word)
		}
	}
	return month, zoneWords
}

// A timeOfDay is what a date says of the time. The zero value is midnight.
type timeOfDay struct {
	isGiven              bool
	hour, minute, second int
	saysUTC              bool
	hasOffset            bool
	offset               int // in minutes
}

// cutTimeOfDay splits a date in lower case around its time of day. It reports false if the time is impossible.
func cutTimeOfDay(text string) (before string, clock timeOfDay, after string, ok bool) {
	match := timeOfDayPattern.FindStringSubmatch(text)
	if match == nil {
		return text, timeOfDay{}, "", true
	}
	clock = timeOfDay{isGiven: true, hour: atoi(match[1]), minute: atoi(match[2]), second: atoi(match[3])}
	ok = clock.hour <= 24 && clock.minute <= 59 && clock.second <= 60
	switch match[4] {
	case "a":
		clock.hour %= 12
	case "p":
		clock.hour = clock.hour%12 + 12
	}
	clock.saysUTC = match[5] != ""
	if match[6] != "" {
		clock.setOffset(match[6], match[7], match[8])
	}
	before, after, _ = strings.Cut(text, match[0])
	return before, clock, after, ok
}

func (c *timeOfDay) setOffset(sign, hours, minutes string) {
	c.hasOffset = true
	c.offset = atoi(hours)*60 + atoi(minutes)
	if sign == "-" {
		c.offset = -c.offset
	}
}

// lateOffsetPattern matches a UTC offset that does not directly follow the time, as in "14:07 2024 +0100" or
// "14:07 CET+01:00". Its groups are the sign, hours and minutes. Without minutes, it must follow a name for UTC.
var lateOffsetPattern = regexp.MustCompile(`([+-])(\d\d):?(\d\d)\b|(?:gmt|utc?) ?([+-])(\d\d?):?(\d\d)?\b`)

// cutLateOffset takes the offset from the text after the time, unless the time has one. It returns the rest of the text.
func (c *timeOfDay) cutLateOffset(after string) string {
	match := lateOffsetPattern.FindStringSubmatch(after)
	if c.hasOffset || match == nil {
		return after
	}
	c.setOffset(match[1]+match[4], match[2]+match[5], match[3]+match[6])
	return strings.Replace(after, match[0], " ", 1)
}

// on returns the instant at which it is this time on a day. If the day is the zero time, so is the result.
func (c *timeOfDay) on(day time.Time, location *time.Location) time.Time {
	if day.IsZero() {
		return time.Time{}
	}
	return time.Date(day.Year(), day.Month(), day.Day(), c.hour, c.minute-c.offset, c.second, 0, location)
}

// midnightOf returns the start of the day that the numbers in a date give, or the zero time if there is no such day.
// namedMonth is 0 unless the date names its month.
func midnightOf(text string, namedMonth int) time.Time {
	numbers := strings.FieldsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
	isDotted := strings.Count(text, ".") >= 2 // as in 05.03.2024
	year, month, day := orderNumbers(numbers, namedMonth, isDotted)
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if t.Day() != day || int(t.Month()) != month {
		return time.Time{}
	}
	return t
}

// orderNumbers works out which of a date's numbers is which. It returns zeros if it cannot tell.
func orderNumbers(numbers []string, namedMonth int, isDotted bool) (year, month, day int) {
	if len(numbers) < 2 {
		return 0, 0, 0
	}
	first := atoi(numbers[0])
	second := atoi(numbers[1])
	startsWithYear := len(numbers[0]) == 4
	switch {
	case namedMonth > 0 && startsWithYear:
		return first, namedMonth, second
	case namedMonth > 0:
		return parseYear(numbers[1]), namedMonth, first
	case len(numbers) < 3:
		return 0, 0, 0
	case startsWithYear:
		return first, second, atoi(numbers[2])
	case len(numbers[2]) != 4:
		return 0, 0, 0
	case isDotted || first > 12 || first == second:
		return atoi(numbers[2]), second, first
	case second > 12:
		return atoi(numbers[2]), first, second
	default: // Either number could be the month.
		return 0, 0, 0
	}
}

// parseYear reads a year. One with two digits is from 1950 to 2049 (RFC 5322 section 4.3).
func parseYear(digits string) int {
	year := atoi(digits)
	switch {
	case len(digits) != 2:
		return year
	case year < 50:
		return 2000 + year
	default:
		return 1900 + year
	}
}

// atoi reads a string of digits. An empty string gives 0.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
