// Package database opens what --data names: an SQLite file, or a PostgreSQL database.
package database

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/archive"
	"rsscloud/postgres"
	"rsscloud/sqlite"
)

// A Store is the cloud's Store, with what the commands need of it.
type Store interface {
	cloud.Store
	// Import adds subscriptions, and owes them nothing.
	Import(ctx context.Context, batch []cloud.Import, now time.Time) (cloud.ImportCounts, error)
	// EachSubscription calls do with every subscription, up to its first error.
	EachSubscription(ctx context.Context, do func(sub cloud.Subscription, expires time.Time) error) error
	// Dump gives every row of every table, as they all were at one moment.
	Dump(ctx context.Context, into archive.Loader) error
	// InUse reports whether a server is running on it.
	InUse() (bool, error)
	Close() error
}

// Open opens the data for a server, and first creates or upgrades it.
func Open(ctx context.Context, data string) (Store, error) {
	if postgres.IsURL(data) {
		return asStore(postgres.Open(ctx, data))
	}
	return asStore(sqlite.Open(ctx, data))
}

// OpenShared opens data that exists for a command, whether or not a server is running on it.
func OpenShared(ctx context.Context, data string) (Store, error) {
	if postgres.IsURL(data) {
		return asStore(postgres.OpenShared(ctx, data))
	}
	return asStore(sqlite.OpenShared(ctx, data))
}

func asStore[S Store](s S, err error) (Store, error) {
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Describe names the data for people, without any password.
func Describe(data string) string {
	if postgres.IsURL(data) {
		return postgres.Describe(data)
	}
	return data
}

// Scratch is the folder for temporary files, which may be as large as the data.
func Scratch(data string) string {
	if postgres.IsURL(data) {
		return os.TempDir()
	}
	return filepath.Dir(data)
}
