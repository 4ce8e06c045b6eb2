package main

import (
	"context"

	"rsscloud/sqlite"
)

type backupCmd struct {
	File string `arg:"" help:"The copy, which can itself be a --data file."`
	copyFlags
}

func (b *backupCmd) Run(ctx context.Context, c console) error {
	return b.withData(ctx, func(db *sqlite.DB) error {
		return b.write(b.File, c, func(d *draft) error { return db.Backup(ctx, d.Name()) })
	})
}
