package sqlstore

import (
	"slices"
	"strings"
)

// inGroups calls do with successive groups of items, for it to handle each in one statement: where the database is on
// another machine, a statement's round trip costs far more than a row. The groups have three sizes, so that only three
// statements are ever prepared.
func inGroups[T any](items []T, do func(group []T) error) error {
	for _, size := range [...]int{100, 10, 1} {
		for ; len(items) >= size; items = items[size:] {
			if err := do(items[:size]); err != nil {
				return err
			}
		}
	}
	return nil
}

// listOf returns a parenthesised parameter for each item, and params with their values added.
func listOf[T, V any](params args, items []T, value func(T) V) (string, args) {
	for _, item := range items {
		params = append(params, value(item))
	}
	return "(?" + strings.Repeat(", ?", len(items)-1) + ")", params
}

// writeGroups runs a step for each group of items, in commits too short to hold up other writes. keys gives an item's,
// as for writeRows.
func writeGroups[T any](s *Store, items []T, keys func(T) []string, step func(tx *session, group []T) error) error {
	for few := range slices.Chunk(items, feedsAtOnce) {
		var all []string
		for _, item := range few {
			all = append(all, keys(item)...)
		}
		err := s.writeRows(all, func(tx *session) error {
			return inGroups(few, func(group []T) error { return step(tx, group) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}
