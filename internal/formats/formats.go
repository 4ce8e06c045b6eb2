// Package formats checks that a database is in this version's data format, and migrates one that is older. A format's
// number is that of the last migration applied.
package formats

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

// A Ladder runs the migrations of one kind of database.
type Ladder struct {
	Dialect goose.Dialect
	Files   fs.FS  // has a folder named migrations, with one file for each format
	Table   string // the table in which a database records the migrations that have been applied
	// IsBlank reports whether no cloud has been set up in a database yet.
	IsBlank func(context.Context, *sql.DB) (bool, error)
	Advice  string // tells the operator how to upgrade an older database
}

// Check returns an error unless a database is in the latest format. It changes nothing.
func (l Ladder) Check(ctx context.Context, db *sql.DB) error {
	blank, err := l.IsBlank(ctx, db)
	if err != nil {
		return err
	}
	if blank {
		return errors.New("it holds no data; `rsscloud serve` sets it up")
	}
	state, err := l.readState(ctx, db)
	if err != nil {
		return err
	}
	if state.current < state.latest {
		return errors.New("an older rsscloud wrote it; " + l.Advice)
	}
	return nil
}

// Up migrates a database to the latest format.
func (l Ladder) Up(ctx context.Context, db *sql.DB) error {
	state, err := l.readState(ctx, db)
	if err != nil {
		return err
	}
	_, err = state.provider.Up(ctx)
	return err
}

// UpTo migrates a blank database to the given format, so that an export in that format can be restored into it.
func (l Ladder) UpTo(ctx context.Context, db *sql.DB, format int64) error {
	state, err := l.readState(ctx, db)
	if err != nil {
		return err
	}
	if err := refuseNewer(format, state.latest); err != nil {
		return err
	}
	_, err = state.provider.UpTo(ctx, format)
	return err
}

// A migrationState says how far a database has been migrated.
type migrationState struct {
	provider *goose.Provider // applies migrations to the database
	current  int64           // the database's format
	latest   int64           // the latest format that this version knows
}

// readState returns the state of a database. It refuses a database that a newer version has written.
func (l Ladder) readState(ctx context.Context, db *sql.DB) (migrationState, error) {
	files, err := fs.Sub(l.Files, "migrations")
	if err != nil {
		return migrationState{}, err
	}
	provider, err := goose.NewProvider(l.Dialect, db, files, goose.WithDisableGlobalRegistry(true), goose.WithTableName(l.Table))
	if err != nil {
		return migrationState{}, err
	}
	current, latest, err := provider.GetVersions(ctx)
	if err != nil {
		return migrationState{}, err
	}
	if err := refuseNewer(current, latest); err != nil {
		return migrationState{}, err
	}
	return migrationState{provider: provider, current: current, latest: latest}, nil
}

func refuseNewer(format, latest int64) error {
	if format > latest {
		return fmt.Errorf("a newer rsscloud wrote it (format %d; this one reads up to %d)", format, latest)
	}
	return nil
}
