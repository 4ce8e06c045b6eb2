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

// funcs are what templates may call.
func (h *Handler) funcs() template.FuncMap {
	return template.FuncMap{
		"link":      h.link,
		"assets":    h.assets,
		"ago":       func(t time.Time) string { return relative(t, h.core.Now()) },
		"future":    func(t time.Time) bool { return t.Sub(h.core.Now()) >= time.Second },
		"number":    func(n any) string { return groupDigits(fmt.Sprint(n)) },
		"count":     func(n any, noun string) string { return counted(fmt.Sprint(n), noun) },
		"millis":    millis,
		"sentence":  sentence,
		"hasPrefix": strings.HasPrefix,
	}
}

// link returns the address of one of the cloud's paths, with a query of names and values in turn.
func (h *Handler) link(path string, query ...string) string {
	return h.prefix + withQuery(path, query...)
}

func withQuery(path string, query ...string) string {
	values := url.Values{}
	for i := 0; i+1 < len(query); i += 2 {
		if query[i+1] != "" {
			values.Add(query[i], query[i+1])
		}
	}
	return strings.TrimSuffix(path+"?"+values.Encode(), "?")
}

func relative(t, now time.Time) string {
	switch d := t.Sub(now); {
	case d.Abs() < time.Second:
		return "just now"
	case d > 0:
		return "in " + strings.TrimSpace(humanize.RelTime(t.Add(d/50), now, "", "")) // a new lease is "1 day", not "23 hours"
	}
	return humanize.RelTime(t, now, "ago", "")
}

func groupDigits(digits string) string {
	if len(digits) <= 3 {
		return digits
	}
	return groupDigits(digits[:len(digits)-3]) + "," + digits[len(digits)-3:]
}

func counted(digits, noun string) string {
	if digits != "1" {
		noun += "s"
	}
	return groupDigits(digits) + " " + noun
}

// millis writes a duration with the precision that a person wants.
func millis(ms float64) string {
	switch {
	case ms >= 1000:
		return humanize.FtoaWithDigits(ms/1000, 1) + " s"
	case ms >= 10:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return humanize.FtoaWithDigits(max(ms, 0.1), 1) + " ms"
}

// sentence makes one of a clause.
func sentence(clause string) string {
	if clause == "" {
		return ""
	}
	return capital(strings.TrimSuffix(clause, ".")) + "."
}

func capital(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	return string(unicode.ToUpper(first)) + s[size:]
}
