// Package entries holds only tests. They prove from outside the cloud that every entry reader is sent each new entry
// once, and each real edit once. docs/trials.md describes them.
package entries
