// Package cloud is the vocabulary that all other packages share: feeds, subscriptions, errors, URLs, the values that
// are stored, and the interfaces through which the core calls the outside world. It runs nothing. The packages below
// it do the work, and package engine puts them together. docs/architecture.md has a map and a glossary.
package cloud
