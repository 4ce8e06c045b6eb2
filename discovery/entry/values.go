package entry

import (
	"mime"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxListLength limits how many authors, categories and enclosures one entry has of each.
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

var languageTag = regexp.MustCompile(`^[A-Za-z]{1,8}(-[A-Za-z0-9]{1,8})*$`) // RFC 3066 section 2.1

// parseLanguage returns a language tag in lower case, such as "en-us", or "" if tag is not one.
func parseLanguage(tag string) string {
	tag = strings.ReplaceAll(strings.TrimSpace(tag), "_", "-")
	if len(tag) > maxLanguageLength || !languageTag.MatchString(tag) {
		return ""
	}
	return strings.ToLower(tag)
}

// addEnclosure adds an enclosure to the entry, unless its URL is empty or the entry already has that URL.
func (e *Entry) addEnclosure(url, contentType, length string) {
	hasURL := func(other Enclosure) bool { return other.URL == url }
	if url == "" || slices.ContainsFunc(e.Enclosures, hasURL) {
		return
	}
	enclosure := Enclosure{URL: url, Length: parseLength(length)}
	if mediaType, _, _ := mime.ParseMediaType(contentType); strings.Contains(mediaType, "/") {
		enclosure.Type = mediaType
	}
	e.Enclosures = appendDistinct(e.Enclosures, enclosure)
}

// parseLength reads a number of bytes, which generators also print as "1,234" or "1234.0". It returns 0 for anything
// else.
func parseLength(text string) int64 {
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
