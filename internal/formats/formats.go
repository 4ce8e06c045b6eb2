// Package formats tells whether a database is in the format of this version, and upgrades one that is older.
package formats

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

// A Ladder is the formats of one kind of database.
type Ladder struct {
	Dialect goose.Dialect
	Files   fs.FS  // with a step to each format in the folder migrations
	Table   string // where a database notes the steps that it has taken
	// IsBlank reports whether no cloud has been set up in a database.
	IsBlank func(context.Context, *sql.DB) (bool, error)
	Advice  string // how to upgrade a database
}

// Check refuses a database in any format but the latest, and changes nothing.
func (l Ladder) Check(ctx context.Context, db *sql.DB) error {
	if blank, err := l.IsBlank(ctx, db); err != nil {
		return err
	} else if blank {
		return errors.New("it holds no data; `rsscloud serve` sets it up")
	}
	_, current, latest, err := l.open(ctx, db)
	if err == nil && current < latest {
		err = errors.New("an older rsscloud wrote it; " + l.Advice)
	}
	return err
}

// Up brings a database to the latest format.
func (l Ladder) Up(ctx context.Context, db *sql.DB) error {
	provider, _, _, err := l.open(ctx, db)
	if err == nil {
		_, err = provider.Up(ctx)
	}
	return err
}

// UpTo brings a blank database to the format of an export.
func (l Ladder) UpTo(ctx context.Context, db *sql.DB, format int64) error {
	provider, _, latest, err := l.open(ctx, db)
	if err == nil {
		err = refuseNewer(format, latest)
	}
	if err == nil {
		_, err = provider.UpTo(ctx, format)
	}
	return err
}

func (l Ladder) open(ctx context.Context, db *sql.DB) (provider *goose.Provider, current, latest int64, err error) {
	files, err := fs.Sub(l.Files, "migrations")
	if err == nil {
		provider, err = goose.NewProvider(l.Dialect, db, files, goose.WithDisableGlobalRegistry(true), goose.WithTableName(l.Table))
	}
	if err == nil {
		current, latest, err = provider.GetVersions(ctx)
	}
	if err == nil {
		err = refuseNewer(current, latest)
	}
	return provider, current, latest, err
}

func refuseNewer(format, latest int64) error {
	if format > latest {
		return fmt.Errorf("a newer rsscloud wrote it (format %d; this one reads up to %d)", format, latest)
	}
	return nil
}
