// Package httptime reads the lengths of time that an answer's headers give. Each function returns zero if
// the headers give none.
package httptime

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Age is how long a cache says that it has held the answer.
func Age(h http.Header) time.Duration { return Seconds(h.Get("Age")) }

// Freshness is how long a shared cache may serve the answer without asking for it again (RFC 9111, sections 4.2.1
// and 5.2.2).
func Freshness(h http.Header) time.Duration {
	var maxAge, sharedMaxAge string
	directives := strings.ToLower(strings.Join(h["Cache-Control"], ","))
	for directive := range strings.SplitSeq(directives, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(directive), "=")
		switch name {
		case "no-store", "no-cache", "private":
			if value == "" { // With a value, the directive applies only to the header fields that it names.
				return 0
			}
		case "s-maxage":
			sharedMaxAge = value
		case "max-age":
			maxAge = value
		}
	}
	if age := cmp.Or(sharedMaxAge, maxAge); age != "" {
		return Seconds(age)
	}
	return until(h, "Expires")
}

// RetryAfter reads both forms of RFC 9110 section 10.2.3.
func RetryAfter(h http.Header) time.Duration {
	return cmp.Or(Seconds(h.Get("Retry-After")), until(h, "Retry-After"))
}

// until returns the time left until the date in a header. It measures from the answer's own Date, if it has one,
// since the other side's clock may be wrong.
func until(h http.Header, name string) time.Duration {
	if h.Get(name) == "" {
		return 0
	}
	then, err := http.ParseTime(h.Get(name))
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(h.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(0, then.Sub(now))
}

// Seconds reads a count of seconds. It returns zero for any other text.
func Seconds(text string) time.Duration {
	if text == "" {
		return 0 // This is the usual case, and ParseUint would allocate an error for it.
	}
	n, _ := strconv.ParseUint(strings.Trim(text, ` "`), 10, 31) // A number that is too large gives the maximum.
	return time.Duration(n) * time.Second
}
