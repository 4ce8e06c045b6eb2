package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"rsscloud/internal/database"
	"rsscloud/postgres"
)

// dataFlag is embedded in each command that touches stored data.
type dataFlag struct {
	Data string `default:"rsscloud.db" help:"An SQLite file, or a postgres:// URL."`
}

// connectionString matches URLs and libpq's keywords.
var connectionString = regexp.MustCompile(`://|(?i)(^|[\s;"'])(host|dbname|user|password|service)\s*=`)

// AfterApply is called by kong. It refuses a connection string that would be mistaken for a file name, because that
// would show its password, and would start a cloud that shares no data with the other nodes.
func (d dataFlag) AfterApply() error {
	if connectionString.MatchString(d.Data) && !postgres.IsURL(d.Data) {
		return errors.New("--data takes the name of a file, or a URL that starts with postgres:// and has no quotation marks around it")
	}
	return nil
}

// withData runs use on the data, which must exist. A server may be running on it.
func (d dataFlag) withData(ctx context.Context, use func(database.Store) error) error {
	db, err := database.OpenShared(ctx, d.Data)
	if errors.Is(err, fs.ErrNotExist) && !postgres.IsURL(d.Data) {
		return fmt.Errorf("--data: there is no file %s; name the one that `rsscloud serve` uses, which it makes at its first start", d.Data)
	}
	if err != nil {
		return fmt.Errorf("--data: %w", err)
	}
	err = use(db)
	return errors.Join(err, db.Close())
}
