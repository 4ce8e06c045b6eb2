package web

import (
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// templateFuncs returns the functions that templates may call.
func (h *Handler) templateFuncs() template.FuncMap {
	return template.FuncMap{
		"link":      h.link,
		"assets":    h.assets,
		"ago":       func(t time.Time) string { return relativeTime(t, h.core.Now()) },
		"future":    func(t time.Time) bool { return t.Sub(h.core.Now()) >= time.Second },
		"number":    func(n any) string { return groupDigits(fmt.Sprint(n)) },
		"count":     func(n any, noun string) string { return countNoun(fmt.Sprint(n), noun) },
		"millis":    formatMillis,
		"sentence":  sentence,
		"hasPrefix": strings.HasPrefix,
	}
}

// link returns the address of one of the cloud's paths. The query is given as alternating names and values.
func (h *Handler) link(path string, query ...string) string {
	return h.prefix + withQuery(path, query...)
}

// withQuery adds a query, given as alternating names and values, to a path. It leaves out empty values.
func withQuery(path string, query ...string) string {
	values := url.Values{}
	for i := 0; i+1 < len(query); i += 2 {
		if query[i+1] != "" {
			values.Add(query[i], query[i+1])
		}
	}
	return withRawQuery(path, values.Encode())
}

// withRawQuery adds an encoded query to a path, unless the query is empty.
func withRawQuery(path, query string) string {
	return strings.TrimSuffix(path+"?"+query, "?")
}

// relativeTime describes a time in words, such as "3 minutes ago" or "in 1 day".
func relativeTime(t, now time.Time) string {
	ahead := t.Sub(now)
	switch {
	case ahead.Abs() < time.Second:
		return "just now"
	case ahead > 0:
		// RelTime rounds down. Adding 2% makes a new lease of a day read as "1 day" and not as "23 hours".
		padded := t.Add(ahead / 50)
		return "in " + strings.TrimSpace(humanize.RelTime(padded, now, "", ""))
	}
	return humanize.RelTime(t, now, "ago", "")
}

// groupDigits puts commas between the thousands of a number.
func groupDigits(digits string) string {
	if len(digits) <= 3 {
		return digits
	}
	return groupDigits(digits[:len(digits)-3]) + "," + digits[len(digits)-3:]
}

// countNoun writes a number and a noun that agrees with it, such as "1 feed" or "2,000 feeds".
func countNoun(digits, noun string) string {
	if digits != "1" {
		noun += "s"
	}
	return groupDigits(digits) + " " + noun
}

// formatMillis writes a duration, given in milliseconds, with no more digits than a person needs.
func formatMillis(ms float64) string {
	switch {
	case ms >= 1000:
		return humanize.FtoaWithDigits(ms/1000, 1) + " s"
	case ms >= 10:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return humanize.FtoaWithDigits(max(ms, 0.1), 1) + " ms"
}

// sentence turns a clause into a sentence, with a capital letter and a full stop.
func sentence(clause string) string {
	if clause == "" {
		return ""
	}
	return capitalize(strings.TrimSuffix(clause, ".")) + "."
}

func capitalize(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	return string(unicode.ToUpper(first)) + s[size:]
}
