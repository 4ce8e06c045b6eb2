// Package distinct removes repeats from slices.
package distinct

import "slices"

// By keeps the first item that has each key, in place and in order.
func By[T any](items []T, keyOf func(T) string) []T {
	seen := make(map[string]bool, len(items))
	return slices.DeleteFunc(items, func(item T) bool {
		key := keyOf(item)
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}
