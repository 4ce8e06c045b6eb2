package entry

import (
	"math"
	"mime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxListLength limits how many authors, categories, links and enclosures one entry has of each.
const maxListLength = 100

// appendDistinct appends value, unless it is the zero value, it is already in the list, or the list is full.
func appendDistinct[T comparable](list []T, value T) []T {
	var zero T
	if value == zero || len(list) == maxListLength || slices.Contains(list, value) {
		return list
	}
	return append(list, value)
}

// setOnce sets a field if it still has the zero value.
func setOnce[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}

const maxLanguageLength = 35

// parseLanguage returns a language tag in lower case, such as "en-us", or "" if tag is not one.
func parseLanguage(tag string) string {
	tag = strings.ReplaceAll(strings.TrimSpace(tag), "_", "-")
	if tag == "" || len(tag) > maxLanguageLength {
		return ""
	}
	tag = strings.ToLower(tag)
	allowed := "abcdefghijklmnopqrstuvwxyz" // RFC 3066 section 2.1 allows digits only after the first part.
	for part := range strings.SplitSeq(tag, "-") {
		if part == "" || len(part) > 8 || strings.Trim(part, allowed) != "" {
			return ""
		}
		allowed = "abcdefghijklmnopqrstuvwxyz0123456789"
	}
	return tag
}

// parseMediaType returns a media type in lower case and without its parameters, or "" if text is not one.
func parseMediaType(text string) string {
	switch text { // The commonest values are spared the map that ParseMediaType makes.
	case "", "text/html", "audio/mpeg", "image/jpeg", "image/png", "video/mp4":
		return text
	}
	mediaType, _, _ := mime.ParseMediaType(text)
	if !strings.Contains(mediaType, "/") {
		return ""
	}
	return mediaType
}

// maxKeywordLength limits a value that should be one of a few words.
const maxKeywordLength = 64

// parseKeyword returns a value such as a rating or a status in lower case, or "" if it is too long to be one.
func parseKeyword(text string) string {
	if len(text) > maxKeywordLength {
		return ""
	}
	return strings.ToLower(oneLine(text))
}

// maxNumber limits a duration in seconds or the number of an episode. It is over 30 years.
const maxNumber = 1e9

// parseNumber reads a decimal number that is not negative, and reports whether text is one.
func parseNumber(text string) (n float64, ok bool) {
	if text == "" || strings.Trim(text, "0123456789.") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || n > maxNumber {
		return 0, false
	}
	return n, true
}

// parseSeconds reads a time in a recording, such as "3723", "62:03" or "1:02:03.5", and reports whether text is one.
func parseSeconds(text string) (seconds float64, ok bool) {
	if strings.Count(text, ":") > 2 {
		return 0, false
	}
	for part := range strings.SplitSeq(text, ":") {
		n, ok := parseNumber(strings.TrimSpace(part))
		if !ok {
			return 0, false
		}
		seconds = seconds*60 + n
	}
	if seconds > maxNumber {
		return 0, false
	}
	return math.Round(seconds*1000) / 1000, true
}

// durationUnits shortens the units in a duration such as "1 hr 5 mins" or ISO 8601's "PT1H5M" to those that Go knows.
var durationUnits = strings.NewReplacer("pt", "", " ", "", "hours", "h", "hour", "h", "hrs", "h", "hr", "h",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m", "seconds", "s", "second", "s", "secs", "s", "sec", "s")

// parseDuration reads the length of a recording in whole seconds. It returns 0 if text is not one.
func parseDuration(text string) int64 {
	seconds, ok := parseSeconds(text)
	if !ok && text != "" {
		duration, _ := time.ParseDuration(durationUnits.Replace(parseKeyword(text))) // The duration is 0 on an error.
		seconds = duration.Seconds()
	}
	if seconds < 0 || seconds > maxNumber {
		return 0
	}
	return int64(math.Round(seconds))
}

// parseCount reads a whole number, such as a size in bytes, which generators also print as "1,234" or "1234.0". It
// returns 0 for anything else.
func parseCount(text string) int64 {
	if text == "" {
		return 0
	}
	digits := strings.TrimSuffix(strings.ReplaceAll(text, ",", ""), ".0")
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return 0
	}
	return max(n, 0)
}

// parsePoint reads GeoRSS's list of latitudes and longitudes, and returns the middle of their bounds. It returns nil if
// the list is malformed.
func parsePoint(text string) *Point {
	fields := strings.Fields(strings.ReplaceAll(text, ",", " "))
	if len(fields) == 3 { // The third number is an altitude.
		fields = fields[:2]
	}
	if len(fields) == 0 || len(fields)%2 != 0 {
		return nil
	}
	low := Point{Lat: 90, Lon: 180}
	high := Point{Lat: -90, Lon: -180}
	for i := 0; i < len(fields); i += 2 {
		lat, latOK := parseDegrees(fields[i], 90)
		lon, lonOK := parseDegrees(fields[i+1], 180)
		if !latOK || !lonOK {
			return nil
		}
		low = Point{Lat: min(low.Lat, lat), Lon: min(low.Lon, lon)}
		high = Point{Lat: max(high.Lat, lat), Lon: max(high.Lon, lon)}
	}
	return &Point{Lat: (low.Lat + high.Lat) / 2, Lon: (low.Lon + high.Lon) / 2}
}

// parseDegrees reads a number, and reports whether it is one from -limit to limit.
func parseDegrees(text string, limit float64) (degrees float64, ok bool) {
	degrees, err := strconv.ParseFloat(text, 64)
	return degrees, err == nil && degrees >= -limit && degrees <= limit
}

func formatNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// formatCount returns a whole number as text, or "" for zero, which stands for a number that is unknown.
func formatCount(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}
