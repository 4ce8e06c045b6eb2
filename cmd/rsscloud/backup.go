package main

import (
	"context"
	"errors"

	"rsscloud/internal/database"
	"rsscloud/sqlite"
)

type backupCmd struct {
	File string `arg:"" help:"The copy, which can itself be a --data file."`
	copyFlags
}

func (b *backupCmd) Run(ctx context.Context, c console) error {
	return b.withData(ctx, func(db database.Store) error {
		file, ok := db.(*sqlite.DB)
		if !ok {
			return errors.New("backup copies an SQLite file; for PostgreSQL use `rsscloud export`, or pg_dump")
		}
		return b.write(b.File, c, func(d *draft) error { return file.Backup(ctx, d.Name()) })
	})
}
