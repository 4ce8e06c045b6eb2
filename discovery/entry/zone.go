package entry

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Containers and Windows have no database of time zones.
)

// zoneOffsets holds the UTC offsets, in minutes, of RFC 822's time zones and of others that have one common meaning.
var zoneOffsets = map[string]int{
	"z": 0, "ut": 0, "utc": 0, "gmt": 0,

	// The Americas
	"est": -300, "edt": -240, "cst": -360, "cdt": -300, "mst": -420, "mdt": -360, "pst": -480, "pdt": -420,
	"akst": -540, "akdt": -480, "hst": -600, "hast": -600, "hdt": -540, "hadt": -540, "adt": -180, "nst": -210, "ndt": -150,
	"brt": -180, "brst": -120, "art": -180, "uyt": -180, "clt": -240, "clst": -180, "bot": -240, "vet": -240, "cot": -300,
	"pet": -300,

	// Europe and Africa
	"wet": 0, "wez": 0, "west": 60, "wesz": 60, "bst": 60, "cet": 60, "met": 60, "mez": 60, "cest": 120, "cedt": 120,
	"mest": 120, "metdst": 120, "mesz": 120, "eet": 120, "oez": 120, "eest": 180, "oesz": 180, "msk": 180, "мск": 180,
	"msd": 240, "trt": 180, "wat": 60, "cat": 120, "sast": 120, "eat": 180,

	// Asia
	"idt": 180, "irst": 210, "irdt": 270, "samt": 240, "azt": 240, "aft": 270, "pkt": 300, "uzt": 300, "yekt": 300,
	"npt": 345, "omst": 360, "mmt": 390, "ict": 420, "wib": 420, "novt": 420, "krat": 420, "hkt": 480, "sgt": 480,
	"wita": 480, "myt": 480, "pht": 480, "irkt": 480, "jst": 540, "kst": 540, "wit": 540, "yakt": 540, "vlat": 600,
	"magt": 660, "pett": 720,

	// Oceania
	"awst": 480, "awdt": 540, "acst": 570, "acdt": 630, "aest": 600, "aedt": 660, "chst": 600, "pgt": 600, "fjt": 720,
	"nzst": 720, "nzdt": 780,
}

// ambiguousZones are abbreviations that have several common meanings. IST, for one, is used in India, Ireland and Israel.
var ambiguousZones = []string{"ist", "ast", "gst", "sst", "amt", "amst", "act"}

// zonesInWords gives the abbreviation for a zone that is spelled out, without the word "time".
var zonesInWords = map[string]string{
	"coordinated universal": "utc", "universal": "utc", "greenwich mean": "gmt", "zulu": "utc",
	"eastern standard": "est", "eastern daylight": "edt", "central standard": "cst", "central daylight": "cdt",
	"mountain standard": "mst", "mountain daylight": "mdt", "pacific standard": "pst", "pacific daylight": "pdt",
	"alaska standard": "akst", "alaska daylight": "akdt", "atlantic daylight": "adt", "british summer": "bst",
	"western european": "wet", "western european standard": "wet", "western european summer": "west",
	"central european": "cet", "central european standard": "cet", "central european summer": "cest",
	"eastern european": "eet", "eastern european standard": "eet", "eastern european summer": "eest",
	"australian eastern standard": "aest", "australian eastern daylight": "aedt", "australian western standard": "awst",
	"australian central standard": "acst", "australian central daylight": "acdt",
	"new zealand standard": "nzst", "new zealand daylight": "nzdt", "japan standard": "jst", "korean standard": "kst",
}

// regionZones gives the IANA name for a zone that is named after a region, without the word "time".
var regionZones = map[string]string{
	"et": "America/New_York", "eastern": "America/New_York", "ct": "America/Chicago", "central": "America/Chicago",
	"mt": "America/Denver", "mountain": "America/Denver", "pt": "America/Los_Angeles", "pacific": "America/Los_Angeles",
	"atlantic standard": "Etc/GMT+4", "india standard": "Asia/Kolkata", "china standard": "Asia/Shanghai",
	"israel standard": "Asia/Jerusalem", "israel daylight": "Asia/Jerusalem", "irish standard": "Europe/Dublin",
}

// fillers are the words that may follow a time of day without naming a zone.
var fillers = strings.Fields(`time at on of the st nd rd th h hr hrs hs hours uhr uur o clock
	mon tue tues wed thu thur thurs fri sat sun monday tuesday wednesday thursday friday saturday sunday`)

// mayNameZone reports whether a word that is no known abbreviation may be a part of a zone's name. Words in other scripts
// than the Latin one may not, because most are a weekday or the word for "hours".
func mayNameZone(word string) bool { return word[0] <= 'z' && !slices.Contains(fillers, word) }

func isZoneAbbreviation(word string) bool {
	_, isKnown := zoneOffsets[word]
	return isKnown || slices.Contains(ambiguousZones, word)
}

// zoneWordsIn returns the words after a time of day that may name a zone.
func zoneWordsIn(text string) []string {
	var found []string
	for word := range words(text) {
		if isZoneAbbreviation(word) || mayNameZone(word) {
			found = append(found, word)
		}
	}
	return found
}

// zoneNamePattern matches an IANA name, such as Europe/Paris or Etc/GMT+5, or one of the form EST5EDT.
var zoneNamePattern = regexp.MustCompile(`\b[A-Z][A-Za-z]+(/[A-Z][\w+-]+){1,2}|\b[A-Z]{3}\d[A-Z]{3}\b`)

// cutZoneName takes the IANA name out of a date. The name is empty if there is none.
func cutZoneName(text string) (rest, name string) {
	name = zoneNamePattern.FindString(text)
	if name == "" {
		return text, ""
	}
	return strings.Replace(text, name, " ", 1), name
}

// locationOf returns the zone of a date that has no numeric offset, or nil if the zone is unknown or ambiguous. name is
// the IANA name in the date, if any.
func locationOf(name string, zoneWords []string, saysUTC bool) *time.Location {
	// Words that spell a zone out win over an abbreviation, as in "CST (China Standard Time)".
	spelled := slices.DeleteFunc(slices.Clone(zoneWords), isZoneAbbreviation)
	phrase := strings.Join(spelled, " ")
	switch {
	case saysUTC:
		return time.UTC
	case name != "":
		return loadLocation(name)
	case len(zoneWords) == 0:
		return time.UTC
	case regionZones[phrase] != "":
		return loadLocation(regionZones[phrase])
	case zonesInWords[phrase] != "":
		zoneWords = []string{zonesInWords[phrase]}
	}
	for _, word := range zoneWords {
		if offset, ok := zoneOffsets[word]; ok {
			return time.FixedZone(word, offset*60)
		}
	}
	return locationOfCity(spelled)
}

// locationOfCity returns the zone for a name such as "Novosibirsk Standard Time", or nil if the words are not one.
func locationOfCity(zoneWords []string) *time.Location {
	last := len(zoneWords) - 1
	if last < 1 || !slices.Contains([]string{"standard", "daylight", "summer"}, zoneWords[last]) {
		return nil
	}
	var parts []string
	for _, word := range zoneWords[:last] {
		parts = append(parts, strings.ToUpper(word[:1])+word[1:])
	}
	city := strings.Join(parts, "_")
	for _, area := range []string{"Asia/", "Europe/", "America/", "Africa/", "Australia/"} {
		if location := loadLocation(area + city); location != nil {
			return location
		}
	}
	return nil
}

// locations caches the zones that have been loaded, by name. It stays small, because it holds only zones that exist.
var locations sync.Map

// loadLocation returns the zone that has an IANA name, or nil.
func loadLocation(name string) *time.Location {
	if cached, ok := locations.Load(name); ok {
		return cached.(*time.Location)
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	locations.Store(location.String(), location)
	return location
}
