package client

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Age returns how long a cache says that it has held the resource; zero if none says.
func (r Resource) Age() time.Duration { return seconds(r.Header.Get("Age")) }

// Freshness returns how long a shared cache may serve the resource without asking for it again (RFC 9111, sections
// 4.2.1 and 5.2.2).
func (r Resource) Freshness() time.Duration {
	directives := map[string]string{}
	for directive := range strings.SplitSeq(strings.ToLower(strings.Join(r.Header["Cache-Control"], ",")), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(directive), "=")
		directives[name] = value
	}
	for _, name := range []string{"no-store", "no-cache", "private", "s-maxage", "max-age"} {
		if value, ok := directives[name]; ok {
			return seconds(value) // the first three have no number
		}
	}
	expires, err := http.ParseTime(r.Header.Get("Expires"))
	if err != nil {
		return 0
	}
	date, err := http.ParseTime(r.Header.Get("Date"))
	if err != nil {
		date = time.Now()
	}
	return max(0, expires.Sub(date))
}

// seconds reads a count of seconds; what is no such count is zero.
func seconds(text string) time.Duration {
	n, _ := strconv.ParseUint(strings.Trim(text, ` "`), 10, 31) // too large a number gives the largest
	return time.Duration(n) * time.Second
}
