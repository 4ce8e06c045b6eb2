package postgres

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"rsscloud/cloud/sqlstore"
)

// The store's SQL is written once for both databases. PostgreSQL gets it unchanged, except for these three rules:
//
//  1. A parameter, ? or ?2, becomes $2::type. As in SQLite, a bare ? follows the highest number so far. The type is that of
//     the parameter's Go value: bigint for an int, an int64 or a bool, text for a string, and bytea for a []byte. Without
//     the cast, PostgreSQL would guess a type from the parameter's neighbours, and might guess one of 32 bits.
//  2. LIKE becomes ILIKE. All text has the collation C, under which ILIKE ignores the case of ASCII letters only, as
//     SQLite's LIKE does.
//  3. A bool is sent as 0 or 1, and a string is escaped as text.go describes.
//
// Text in single quotes is left alone. Whatever the rules do not cover is an error: a parameter of any other Go type, one
// that is missing or unused, and one whose type differs from the type that the statement was prepared with.
// TestEveryStatementRuns, in package sqlstore, puts every statement of the store through these rules and runs it.

func dialect(cluster sqlstore.Cluster) sqlstore.Dialect {
	return sqlstore.Dialect{
		Begin:      `BEGIN`,
		Size:       `SELECT bytes_in_use()`,
		Rewrite:    rewrite,
		DecodeText: unescapeText,
		Cluster:    cluster,
	}
}

// rewritable matches a quoted text, a parameter or the word LIKE.
var rewritable = regexp.MustCompile(`'[^']*'|\?\d*|(?i)\bLIKE\b`)

// rewrite applies rules 1 and 2 to a statement, and returns the Binder that applies rule 3 to its parameters.
func rewrite(query string, params []any) (string, sqlstore.Binder, error) {
	types, err := typesOf(params)
	if err != nil {
		return "", nil, fmt.Errorf("%w in: %s", err, query)
	}
	used := make([]bool, len(types))
	highest := 0
	missing := false
	rewritten := rewritable.ReplaceAllStringFunc(query, func(token string) string {
		if token[0] == '\'' {
			return token
		}
		if token[0] != '?' {
			return "ILIKE"
		}
		number, err := strconv.Atoi(token[1:])
		if err != nil { // It is a bare ?.
			number = highest + 1
		}
		highest = max(highest, number)
		if number < 1 || number > len(types) {
			missing = true
			return token
		}
		used[number-1] = true
		return fmt.Sprintf("$%d::%s", number, types[number-1])
	})
	if missing {
		return "", nil, fmt.Errorf("a parameter is missing in: %s", query)
	}
	if i := slices.Index(used, false); i >= 0 {
		return "", nil, fmt.Errorf("parameter %d is not used in: %s", i+1, query)
	}
	return rewritten, types.bind, nil
}

// paramTypes are the PostgreSQL types of a statement's parameters.
type paramTypes []string

func typesOf(params []any) (paramTypes, error) {
	types := make(paramTypes, len(params))
	for i, param := range params {
		_, types[i] = encodeParam(param)
		if types[i] == "" {
			return nil, fmt.Errorf("parameter %d has the unsupported type %T", i+1, param)
		}
	}
	return types, nil
}

// bind encodes the parameters of one call, which must have the types that the statement was prepared with.
func (types paramTypes) bind(params []any) ([]any, error) {
	if len(params) != len(types) {
		return nil, fmt.Errorf("got %d parameters for a statement that has %d", len(params), len(types))
	}
	values := make([]any, len(params))
	for i, param := range params {
		value, pgType := encodeParam(param)
		if pgType != types[i] {
			return nil, fmt.Errorf("parameter %d is a %T, but the statement was prepared for %s", i+1, param, types[i])
		}
		values[i] = value
	}
	return values, nil
}

// encodeParam returns the value to send for a parameter, and its PostgreSQL type. The type is empty if the parameter's Go
// type is not supported.
func encodeParam(param any) (value any, pgType string) {
	switch p := param.(type) {
	case int, int64:
		return param, "bigint"
	case bool:
		if p {
			return 1, "bigint"
		}
		return 0, "bigint"
	case string:
		return escapeText(p), "text"
	case []byte:
		return param, "bytea"
	}
	return nil, ""
}
