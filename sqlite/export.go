package sqlite

import (
	"context"
	"errors"

	"rsscloud/internal/archive"
)

var schema = archive.Schema{
	Format: `SELECT max(version_id) FROM goose_db_version`,
	Tables: `SELECT * FROM (SELECT t.name, group_concat(c.name, ' ' ORDER BY c.cid) FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*' AND t.name <> 'goose_db_version' GROUP BY t.name ORDER BY t.name)
		UNION ALL SELECT '` + archive.Sequences + `', 'name seq'`,
	Sequences: "sqlite_sequence",
}

// Dump passes every row of every table to a Loader, as they all were at one moment.
func (db *DB) Dump(ctx context.Context, into archive.Loader) error {
	tx, err := db.readers.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	return archive.Dump(tx, schema, into)
}

// Backup copies the data as it is at one moment, without its free pages, into an empty file.
func (db *DB) Backup(ctx context.Context, path string) error {
	conn, err := db.readers.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// VACUUM INTO only reads the data, but SQLite counts it as a write, so the connection must allow writes for the moment.
	_, backupErr := conn.ExecContext(ctx, `PRAGMA query_only = OFF; VACUUM INTO ?`, path)
	_, resetErr := conn.ExecContext(context.WithoutCancel(ctx), `PRAGMA query_only = ON`)
	return errors.Join(backupErr, resetErr)
}
