package entry

import (
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// maxDateLength is the length above which a text is not worth trying as an informal date.
const maxDateLength = 100

// timeOfDayPattern matches a time of day and the UTC offset that follows it, in lower case.
var timeOfDayPattern = regexp.MustCompile(
	`t?(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?` + // groups 1 to 3: the hour, minute and second
		`\s*(?:([ap])\.?m\b\.?)?` + // group 4: a for a.m., or p for p.m.
		`\s*(?:z\b|gmt|utc?)?` +
		`\s*(?:([+-])(\d\d?):?(\d\d)?\b)?`) // groups 5 to 7: the offset's sign, hours and minutes

// compactLayouts are the layouts, in lower case, whose numbers cannot be told apart by the separators between them.
var compactLayouts = []string{
	"20060102", "20060102t150405z", "20060102t150405-0700", "20060102150405", "20060102t15:04:05", "2006-01", "2006",
}

// monthPrefixes holds how each month's name starts in English, German, French, Spanish, Italian, Portuguese, Dutch
// and Russian, because generators call strftime in their server's locale.
var monthPrefixes = [12][]string{
	{"jan", "jän", "ene", "gen", "янв"},
	{"feb", "fév", "fev", "фев"},
	{"mar", "mär", "mrz", "mrt", "maa", "мар"},
	{"apr", "avr", "abr", "апр"},
	{"may", "mai", "mag", "mei", "май", "мая"},
	{"jun", "juin", "giu", "июн"},
	{"jul", "juil", "lug", "июл"},
	{"aug", "aoû", "aou", "ago", "авг"},
	{"sep", "set", "сен"},
	{"oct", "okt", "ott", "out", "окт"},
	{"nov", "ноя"},
	{"dec", "dez", "déc", "dic", "дек"},
}

// zoneOffsets holds the UTC offsets, in minutes, of RFC 822's time zones and of others that have one common meaning.
var zoneOffsets = map[string]int{
	"est": -300, "edt": -240, "cst": -360, "cdt": -300, "mst": -420, "mdt": -360, "pst": -480, "pdt": -420,
	"akst": -540, "akdt": -480, "hst": -600, "brt": -180, "west": 60, "bst": 60, "cet": 60, "cest": 120, "mez": 60,
	"mesz": 120, "eet": 120, "eest": 180, "msk": 180, "hkt": 480, "sgt": 480, "awst": 480, "jst": 540, "kst": 540,
	"acst": 570, "acdt": 630, "aest": 600, "aedt": 660, "nzst": 720, "nzdt": 780,
	"wat": 60, "sast": 120, "pkt": 300, "ict": 420, "wib": 420, "wita": 480, "myt": 480, "pht": 480, "nst": -210, "ndt": -150,
}

// parseDate returns a date in UTC. It returns the zero time if the date is unreadable, or ambiguous as 01/02/2024 is.
// A date without a time zone is taken to be in UTC.
func parseDate(text string) time.Time {
	t := parseAnyFormat(text).UTC()
	// Programs write the start of 1970 or the year 1 when they have no date.
	if t.Year() < 1000 || t.Year() > 9999 || t.Unix() == 0 {
		return time.Time{}
	}
	return t
}

func parseAnyFormat(text string) time.Time {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t
	}
	if t, err := time.Parse(time.RFC1123Z, text); err == nil {
		return t
	}
	if len(text) > maxDateLength {
		return time.Time{}
	}

	// Dates that were formatted for people may have non-breaking spaces and a Unicode minus sign.
	text = strings.Join(strings.Fields(text), " ")
	text = strings.ReplaceAll(text, "\u2212", "-")
	text = strings.ToLower(text)

	if t, ok := parseUnixTime(text); ok {
		return t
	}
	for _, layout := range compactLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t
		}
	}
	return parseInformalDate(text)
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

// parseInformalDate reads a date in lower case whose parts may be in any order.
func parseInformalDate(text string) time.Time {
	text, sinceMidnight, hasOffset := cutTimeOfDay(text)

	namedMonth := 0
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if offset, isZone := zoneOffsets[word]; isZone && !hasOffset {
			sinceMidnight -= time.Duration(offset) * time.Minute
			hasOffset = true
		} else if month := monthOf(word); month > 0 {
			namedMonth = month // The last month wins, because "mar" also means Tuesday in some languages.
		}
	}

	numbers := strings.FieldsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
	isDotted := strings.Count(text, ".") >= 2
	midnight := midnightOf(numbers, namedMonth, isDotted)
	if midnight.IsZero() {
		return time.Time{}
	}
	return midnight.Add(sinceMidnight)
}

// cutTimeOfDay takes the time of day out of text, and returns it as the time since that day's midnight in UTC. If the
// time is impossible, rest is empty, so that no date is found in it.
func cutTimeOfDay(text string) (rest string, sinceMidnight time.Duration, hasOffset bool) {
	match := timeOfDayPattern.FindStringSubmatch(text)
	if match == nil {
		return text, 0, false
	}
	hour := atoi(match[1])
	minute := atoi(match[2])
	second := atoi(match[3])
	if hour > 24 || minute > 59 || second > 60 {
		return "", 0, false
	}
	switch match[4] {
	case "a":
		hour %= 12
	case "p":
		hour = hour%12 + 12
	}

	sign := match[5]
	offsetMinutes := atoi(match[6])*60 + atoi(match[7])
	if sign == "-" {
		offsetMinutes = -offsetMinutes
	}

	minutes := hour*60 + minute - offsetMinutes
	sinceMidnight = time.Duration(minutes*60+second) * time.Second
	rest = strings.Replace(text, match[0], " ", 1)
	return rest, sinceMidnight, sign != ""
}

// monthOf returns the number of the month that word names, or 0.
func monthOf(word string) int {
	for i, prefixes := range monthPrefixes {
		for _, prefix := range prefixes {
			if strings.HasPrefix(word, prefix) {
				return i + 1
			}
		}
	}
	return 0
}

// midnightOf returns the start of the day that a date's numbers give, or the zero time if there is no such day.
// namedMonth is 0 unless the date names its month. isDotted says that the date has the form 05.03.2024.
func midnightOf(numbers []string, namedMonth int, isDotted bool) time.Time {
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
