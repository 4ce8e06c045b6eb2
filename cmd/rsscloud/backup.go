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

func (cmd *backupCmd) Run(ctx context.Context, c console) error {
	return cmd.withData(ctx, func(db database.Store) error {
		source, ok := db.(*sqlite.DB)
		if !ok {
			return errors.New("backup copies an SQLite file; for PostgreSQL use `rsscloud export`, or pg_dump")
		}
		return cmd.write(cmd.File, c, func(file *pendingFile) error { return source.Backup(ctx, file.Name()) })
	})
}
