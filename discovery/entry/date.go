package entry

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// clockPattern matches a time of day with the offset that follows it, in lower case.
var clockPattern = regexp.MustCompile(
	`t?(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*(?:([ap])\.?m\b\.?)?\s*(?:z\b|gmt|utc?)?\s*(?:([+-])(\d\d?):?(\d\d)?\b)?`)

// months holds how each month's name starts in English, German, French, Spanish, Italian, Portuguese, Dutch
// and Russian, because generators call strftime in their server's locale.
var months = [12][]string{
	{"jan", "jän", "ene", "gen", "янв"}, {"feb", "fév", "fev", "фев"}, {"mar", "mär", "mrz", "mrt", "maa", "мар"}, {"apr", "avr", "abr", "апр"},
	{"may", "mai", "mag", "mei", "май", "мая"}, {"jun", "juin", "giu", "июн"}, {"jul", "juil", "lug", "июл"}, {"aug", "aoû", "aou", "ago", "авг"},
	{"sep", "set", "сен"}, {"oct", "okt", "ott", "out", "окт"}, {"nov", "ноя"}, {"dec", "dez", "déc", "dic", "дек"},
}

// zones holds offsets in minutes: RFC 822's, and others that have one common meaning.
var zones = map[string]int{
	"est": -300, "edt": -240, "cst": -360, "cdt": -300, "mst": -420, "mdt": -360, "pst": -480, "pdt": -420,
	"akst": -540, "akdt": -480, "hst": -600, "brt": -180, "west": 60, "bst": 60, "cet": 60, "cest": 120, "mez": 60,
	"mesz": 120, "eet": 120, "eest": 180, "msk": 180, "hkt": 480, "sgt": 480, "awst": 480, "jst": 540, "kst": 540,
	"acst": 570, "acdt": 630, "aest": 600, "aedt": 660, "nzst": 720, "nzdt": 780,
	"wat": 60, "sast": 120, "pkt": 300, "ict": 420, "wib": 420, "wita": 480, "myt": 480, "pht": 480, "nst": -210, "ndt": -150,
}

// dateOf returns a date in UTC, or zero if it is unreadable or ambiguous, as 01/02/2024 is. No zone means UTC.
func dateOf(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		if t, err = time.Parse(time.RFC1123Z, text); err != nil {
			t = looseDate(text)
		}
	}
	// The start of 1970 and the year 1 are how programs write "none".
	if t = t.UTC(); t.Year() < 1000 || t.Year() > 9999 || t.Unix() == 0 {
		return time.Time{}
	}
	return t
}

func looseDate(text string) time.Time {
	if len(text) > 100 {
		return time.Time{}
	}
	// Formatters for people put in spaces that do not break, and a true minus sign.
	text = strings.ToLower(strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "\u2212", "-"))
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && len(text) == 10 {
		return time.Unix(n, 0)
	} else if err == nil && len(text) == 13 { // JavaScript's milliseconds
		return time.Unix(n/1000, 0)
	}
	for _, layout := range []string{"20060102", "20060102t150405z", "20060102t150405-0700", "20060102150405", "20060102t15:04:05", "2006-01", "2006"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t
		}
	}
	text, clock, hasOffset := cutClock(text)
	var month int
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if offset, ok := zones[word]; ok && !hasOffset {
			clock, hasOffset = clock-time.Duration(offset)*time.Minute, true
		} else if m := monthOf(word); m > 0 {
			month = m // the last one, since "mar" is Tuesday too
		}
	}
	day := dayOf(strings.FieldsFunc(text, func(r rune) bool { return r < '0' || r > '9' }), month, strings.Count(text, ".") >= 2)
	if day.IsZero() {
		return day
	}
	return day.Add(clock)
}

// cutClock takes the time of day out of text, and returns it as the time since that day's midnight in UTC.
func cutClock(text string) (rest string, clock time.Duration, hasOffset bool) {
	m := clockPattern.FindStringSubmatch(text)
	if m == nil {
		return text, 0, false
	}
	hour, minute, second := number(m[1]), number(m[2]), number(m[3])
	if hour > 24 || minute > 59 || second > 60 {
		return "", 0, false
	}
	if m[4] != "" {
		hour %= 12
	}
	if m[4] == "p" {
		hour += 12
	}
	offset := number(m[6])*60 + number(m[7])
	if m[5] == "-" {
		offset = -offset
	}
	return strings.Replace(text, m[0], " ", 1), time.Duration((hour*60+minute-offset)*60+second) * time.Second, m[5] != ""
}

func monthOf(word string) int {
	return 1 + slices.IndexFunc(months[:], func(starts []string) bool {
		return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(word, start) })
	})
}

// dayOf puts a date's numbers in order. month is 0 unless it was named.
func dayOf(n []string, month int, dotted bool) time.Time {
	var year string
	var day int
	switch {
	case month > 0 && len(n) >= 2 && len(n[0]) == 4:
		year, day = n[0], number(n[1])
	case month > 0 && len(n) >= 2:
		day, year = number(n[0]), n[1]
	case len(n) < 3:
		return time.Time{}
	case len(n[0]) == 4:
		year, month, day = n[0], number(n[1]), number(n[2])
	case len(n[2]) != 4:
		return time.Time{}
	case dotted || number(n[0]) > 12 || number(n[0]) == number(n[1]):
		day, month, year = number(n[0]), number(n[1]), n[2]
	case number(n[1]) > 12:
		month, day, year = number(n[0]), number(n[1]), n[2]
	}
	y := number(year)
	if len(year) == 2 { // RFC 5322 section 4.3
		if y += 1900; y < 1950 {
			y += 100
		}
	}
	t := time.Date(y, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if t.Day() != day || int(t.Month()) != month {
		return time.Time{}
	}
	return t
}

// number reads digits; none are 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
