package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"rsscloud/internal/archive"
)

// ErrNotEmpty is the error from Restore for a database that is in use. The database is left as it was.
var ErrNotEmpty = errors.New("it holds data, or a node is running on it")

// A restore sends its rows in batches, and ends a batch at either of these sizes.
const (
	maxBatchRows  = 10_000
	maxBatchBytes = 8 << 20
)

// tablesOfAnUnusedCloud have rows even if nobody has ever used the cloud. A restore replaces those rows.
var tablesOfAnUnusedCloud = []string{"firehose", "health", "counts", "tasks", "tracker"}

// Restore fills an unused database in one transaction. The dump must be in the latest format, and must hold no claims.
func Restore(ctx context.Context, dataURL string, dump func(context.Context, archive.Loader) error) (err error) {
	db, err := open(ctx, dataURL, migrate)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	conn, err := pgx.ConnectConfig(ctx, db.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		r := &restorer{ctx: ctx, tx: tx}
		if err := dump(ctx, r); err != nil {
			return err
		}
		return r.finish()
	})
}

// A restorer is the archive.Loader that fills a database.
type restorer struct {
	ctx context.Context
	tx  pgx.Tx

	quotedTables []string      // all that it has begun to fill
	table        archive.Table // the one that is being filled
	batch        [][]any
	batchBytes   int // of the blobs in the batch
}

func (r *restorer) exec(statements string, params ...any) error {
	_, err := r.tx.Exec(r.ctx, statements, params...)
	return err
}

func (r *restorer) Start(archive.Header) error {
	if err := r.exec(allowBulkTransaction); err != nil {
		return err
	}
	if err := r.exec(`SELECT lock_for_writing(0, false, '{}')`); err != nil { // This locks out every other write.
		return err
	}
	var running bool
	if err := r.tx.QueryRow(r.ctx, anyNodeRuns).Scan(&running); err != nil {
		return err
	}
	if running {
		return ErrNotEmpty
	}
	// A node writes an ID jump whenever it starts, so those events do not show that the cloud has been used.
	return r.exec(`DELETE FROM events WHERE feed_id = 0`)
}

func (r *restorer) Table(table archive.Table) error {
	if err := r.flush(); err != nil {
		return err
	}
	r.table = table
	if table.Name == archive.Sequences {
		return nil
	}
	quoted := pgx.Identifier{table.Name}.Sanitize()
	r.quotedTables = append(r.quotedTables, quoted)
	// The triggers are off until finish, because the dump already holds the rows and counts that they made.
	if err := r.exec(`ALTER TABLE ` + quoted + ` DISABLE TRIGGER USER`); err != nil {
		return err
	}
	if slices.Contains(tablesOfAnUnusedCloud, table.Name) {
		return r.exec(`DELETE FROM ` + quoted)
	}
	var hasRows bool
	if err := r.tx.QueryRow(r.ctx, `SELECT EXISTS (SELECT FROM `+quoted+`)`).Scan(&hasRows); err != nil {
		return err
	}
	if hasRows {
		return ErrNotEmpty
	}
	return nil
}

func (r *restorer) Row(values []any) error {
	if r.table.Name == archive.Sequences {
		return r.exec(`SELECT setval(pg_get_serial_sequence(relname, 'id'), greatest(1, $2::bigint)) FROM data_tables WHERE relname = $1`, values...)
	}
	row := slices.Clone(values)
	for i, value := range row {
		switch v := value.(type) {
		case string:
			row[i] = escapeText(v)
		case []byte:
			r.batchBytes += len(v)
		}
	}
	r.batch = append(r.batch, row)
	if len(r.batch) < maxBatchRows && r.batchBytes < maxBatchBytes {
		return nil
	}
	return r.flush()
}

// flush sends the batch to the database.
func (r *restorer) flush() error {
	if len(r.batch) == 0 {
		return nil
	}
	if _, err := r.tx.CopyFrom(r.ctx, pgx.Identifier{r.table.Name}, r.table.Columns, pgx.CopyFromRows(r.batch)); err != nil {
		return fmt.Errorf("fill %s: %w", r.table.Name, err)
	}
	r.batch = r.batch[:0]
	r.batchBytes = 0
	return nil
}

// finish moves each counter of ids past the restored rows, and turns the triggers on again.
func (r *restorer) finish() error {
	if err := r.flush(); err != nil {
		return err
	}
	for _, quoted := range r.quotedTables {
		if err := r.advanceSequence(quoted); err != nil {
			return err
		}
		if err := r.exec(`ALTER TABLE ` + quoted + ` ENABLE TRIGGER USER; ANALYZE ` + quoted); err != nil {
			return err
		}
	}
	return r.exec(`UPDATE last_event SET id = (SELECT coalesce(max(id), 0) FROM events)`)
}

// advanceSequence moves the sequence of a table's ids, if it has one, past the table's rows.
func (r *restorer) advanceSequence(quotedTable string) error {
	var sequence *string
	err := r.tx.QueryRow(r.ctx, `SELECT (SELECT pg_get_serial_sequence($1::text, attname) FROM pg_attribute
		WHERE attrelid = $1::text::regclass AND attidentity <> '')`, quotedTable).Scan(&sequence)
	if err != nil || sequence == nil {
		return err
	}
	return r.exec(`SELECT setval($1, greatest(1, max(id), pg_sequence_last_value($1))) FROM `+quotedTable+` HAVING count(*) > 0`, *sequence)
}
