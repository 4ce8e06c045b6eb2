// Package database opens the data that the flag --data names, which is an SQLite file or a PostgreSQL database.
package database

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/engine"
	"rsscloud/internal/archive"
	"rsscloud/postgres"
	"rsscloud/sqlite"
)

// A Store is the cloud's store, with the further methods that the commands need.
type Store interface {
	engine.Store
	// Import adds subscriptions, and owes them no notification.
	Import(ctx context.Context, batch []cloud.Import, now time.Time) (cloud.ImportCounts, error)
	// EachSubscription calls do with every subscription, until do returns an error.
	EachSubscription(ctx context.Context, do func(sub cloud.Subscription, expires time.Time) error) error
	// Dump passes every row of every table to a Loader, as they all were at one moment.
	Dump(ctx context.Context, into archive.Loader) error
	// InUse reports whether a server is running on the data.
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

// OpenShared opens existing data for a command, whether or not a server is running on it.
func OpenShared(ctx context.Context, data string) (Store, error) {
	if postgres.IsURL(data) {
		return asStore(postgres.OpenShared(ctx, data))
	}
	return asStore(sqlite.OpenShared(ctx, data))
}

// asStore returns a nil Store with an error, and not a Store that holds a nil pointer.
func asStore[S Store](s S, err error) (Store, error) {
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Describe names the data in messages, without any password.
func Describe(data string) string {
	if postgres.IsURL(data) {
		return postgres.Describe(data)
	}
	return data
}

// Scratch returns the folder for temporary files, which may be as large as the data.
func Scratch(data string) string {
	if postgres.IsURL(data) {
		return os.TempDir()
	}
	return filepath.Dir(data)
}
