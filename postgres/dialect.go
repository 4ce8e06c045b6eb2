package postgres

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// spell numbers a statement's parameters in PostgreSQL's way. That server guesses a parameter's type from its
// neighbours, and refuses one that is not used; so each is cast to the type that it has in Go, and the unused are left out.
func spell(query string, params []any) (string, func([]any) []any) {
	var used []int
	highest := 0
	query = regexp.MustCompile(`\?\d*`).ReplaceAllStringFunc(query, func(mark string) string {
		n, err := strconv.Atoi(mark[1:])
		if err != nil {
			n = highest + 1
		}
		if highest = max(highest, n); !slices.Contains(used, n-1) {
			used = append(used, n-1)
		}
		return fmt.Sprintf("$%d::%s", slices.Index(used, n-1)+1, typeOf(params[n-1]))
	})
	// Under the collation C, which all text has, this ignores the case of ASCII letters alone, as SQLite's LIKE does.
	query = strings.ReplaceAll(query, " LIKE ", " ILIKE ")
	return query, func(params []any) []any {
		bound := make([]any, len(used))
		for i, n := range used {
			bound[i] = bind(params[n])
		}
		return bound
	}
}

func typeOf(param any) string {
	switch reflect.ValueOf(param).Kind() {
	case reflect.String:
		return "text"
	case reflect.Slice:
		return "bytea"
	case reflect.Float64:
		return "float8"
	}
	return "bigint"
}

func bind(param any) any {
	switch v := reflect.ValueOf(param); {
	case v.Kind() == reflect.String:
		return escape(v.String())
	case v.Kind() == reflect.Bool && v.Bool():
		return int64(1)
	case v.Kind() == reflect.Bool:
		return int64(0)
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return int64(v.Uint()) //nolint:gosec // small enumerations
	}
	return param
}

// PostgreSQL's text holds neither NUL nor bytes that are not UTF-8, and a stranger's URL or title can. Each such byte is
// stored as one of the last 256 characters of Unicode, which are for private use; so is each byte of those characters.
const firstEscape = 0x10FF00

func escape(text string) string {
	isEscaped := func(r rune) bool { return r == 0 || r >= firstEscape }
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isEscaped) {
		return text
	}
	var escaped []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if isEscaped(r) || r == utf8.RuneError && size == 1 {
			r, size = firstEscape+rune(text[0]), 1
		}
		escaped, text = utf8.AppendRune(escaped, r), text[size:]
	}
	return string(escaped)
}

func unescape(stored string) string {
	if !strings.Contains(stored, "\xf4\x8f") { // how each escape begins
		return stored
	}
	var text []byte
	for _, r := range stored {
		if r >= firstEscape {
			text = append(text, byte(r-firstEscape))
		} else {
			text = utf8.AppendRune(text, r)
		}
	}
	return string(text)
}
