package sqlstore

import (
	"slices"
	"strings"
)

// inGroups calls do with successive groups of items, so that it can handle each group in one statement. When the
// database is on another machine, a statement's round trip costs far more than a row does. Groups come in only three
// sizes, so that only three forms of the statement are ever prepared.
func inGroups[T any](items []T, do func(group []T) error) error {
	for _, size := range [...]int{100, 10, 1} {
		for len(items) >= size {
			if err := do(items[:size]); err != nil {
				return err
			}
			items = items[size:]
		}
	}
	return nil
}

// writeGroups calls step for each group of items, in shared writes that are too short to hold up others. keysOf returns
// the keys that an item needs, as for writeShared.
func writeGroups[T any](s *Store, items []T, keysOf func(T) []string, step func(tx *session, group []T) error) error {
	for batch := range slices.Chunk(items, feedsPerWrite) {
		var keys []string
		for _, item := range batch {
			keys = append(keys, keysOf(item)...)
		}
		err := s.writeShared(keys, func(tx *session) error {
			return inGroups(batch, func(group []T) error { return step(tx, group) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// placeholders returns a list of n parameters for IN, such as (?, ?, ?).
func placeholders(n int) string { return `(?` + strings.Repeat(`, ?`, n-1) + `)` }

// valuesTable returns a table of parameters, such as (VALUES (?, ?), (?, ?)). Both databases call its columns column1,
// column2 and so on.
func valuesTable(rows, columns int) string { return `(` + values(rows, columns) + `)` }

// values returns a VALUES clause of parameters.
func values(rows, columns int) string {
	row := placeholders(columns)
	return `VALUES ` + row + strings.Repeat(`, `+row, rows-1)
}

// appendEach appends one parameter for each item.
func appendEach[T, V any](params args, items []T, valueOf func(T) V) args {
	for _, item := range items {
		params = append(params, valueOf(item))
	}
	return params
}

// itself is the valueOf for items that are parameters as they are.
func itself[T any](item T) T { return item }
