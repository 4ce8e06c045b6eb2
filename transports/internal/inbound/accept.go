package inbound

import (
	"slices"
	"strconv"
	"strings"
)

// Preferred returns the offer that an Accept or Accept-Encoding header names with the highest weight, or "" if it
// names none. Wildcards state no preference.
func Preferred(header []string, offers ...string) string {
	best := ""
	bestWeight := 0.0
	for item := range strings.SplitSeq(strings.ToLower(strings.Join(header, ",")), ",") {
		name, parameters, _ := strings.Cut(item, ";")
		name = strings.TrimSpace(name)
		weight := weightOf(parameters)
		if i := slices.Index(offers, name); i >= 0 && weight > bestWeight {
			best = offers[i]
			bestWeight = weight
		}
	}
	return best
}

// weightOf reads the q parameter of one item of an Accept header (RFC 9110, section 12.4.2).
func weightOf(parameters string) float64 {
	weight := 1.0
	for parameter := range strings.SplitSeq(parameters, ";") {
		if q, ok := strings.CutPrefix(strings.TrimSpace(parameter), "q="); ok {
			weight, _ = strconv.ParseFloat(q, 64)
		}
	}
	return weight
}
