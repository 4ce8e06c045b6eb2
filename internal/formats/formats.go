// Package formats tells whether a database is in this version's data format, and upgrades one that is older. A format
// has the number of the migration that leads to it.
package formats

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

// A Migrator checks and upgrades the format of one kind of database.
type Migrator struct {
	Dialect goose.Dialect
	// Files has a folder named migrations, with one file for each format.
	Files fs.FS
	// Table is where a database records the migrations that it has had.
	Table string
	// IsBlank reports whether no cloud has been set up in a database.
	IsBlank func(context.Context, *sql.DB) (bool, error)
	// Advice tells the operator how to upgrade a database that Check has refused as too old.
	Advice string
}

// Check returns an error unless the database is in the latest format. It changes nothing.
func (m Migrator) Check(ctx context.Context, db *sql.DB) error {
	blank, err := m.IsBlank(ctx, db)
	if err != nil {
		return err
	}
	if blank {
		return errors.New("it holds no data; `rsscloud serve` sets it up")
	}
	state, err := m.inspect(ctx, db)
	if err != nil {
		return err
	}
	if state.current < state.latest {
		return errors.New("an older rsscloud wrote it; " + m.Advice)
	}
	return nil
}

// Up brings a database to the latest format.
func (m Migrator) Up(ctx context.Context, db *sql.DB) error {
	state, err := m.inspect(ctx, db)
	if err != nil {
		return err
	}
	_, err = state.provider.Up(ctx)
	return err
}

// UpTo brings a blank database to a given format, such as that of an export.
func (m Migrator) UpTo(ctx context.Context, db *sql.DB, format int64) error {
	state, err := m.inspect(ctx, db)
	if err != nil {
		return err
	}
	if err := refuseNewer(format, state.latest); err != nil {
		return err
	}
	_, err = state.provider.UpTo(ctx, format)
	return err
}

// A migrationState is a database's format and the latest one, with the provider that can migrate it.
type migrationState struct {
	provider        *goose.Provider
	current, latest int64
}

// inspect reads a database's format. It returns an error if that is newer than the latest that this version knows.
func (m Migrator) inspect(ctx context.Context, db *sql.DB) (migrationState, error) {
	files, err := fs.Sub(m.Files, "migrations")
	if err != nil {
		return migrationState{}, err
	}
	provider, err := goose.NewProvider(m.Dialect, db, files, goose.WithDisableGlobalRegistry(true), goose.WithTableName(m.Table))
	if err != nil {
		return migrationState{}, err
	}
	current, latest, err := provider.GetVersions(ctx)
	if err != nil {
		return migrationState{}, err
	}
	return migrationState{provider, current, latest}, refuseNewer(current, latest)
}

func refuseNewer(format, latest int64) error {
	if format > latest {
		return fmt.Errorf("a newer rsscloud wrote it (format %d; this one reads up to %d)", format, latest)
	}
	return nil
}
