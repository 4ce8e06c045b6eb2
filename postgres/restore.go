package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"rsscloud/internal/archive"
)

// ErrNotEmpty is why Restore leaves a database as it is.
var ErrNotEmpty = errors.New("it holds data, or a node is running on it")

// A batch of a restore ends at so many rows or bytes.
const (
	batchRows  = 10_000
	batchBytes = 8 << 20
)

// Restore fills an unused database, in one transaction, with a dump that is in today's format and holds no claims.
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

type restorer struct {
	ctx    context.Context
	tx     pgx.Tx
	tables []string // that are being filled
	table  archive.Table
	rows   [][]any
	bytes  int
}

func (r *restorer) Start(archive.Header) error {
	var running bool
	// An event of no feed only marks a start.
	if err := r.exec(`SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL enable_seqscan = on; SELECT lock_for_writing(0, false, '{}');
		DELETE FROM events WHERE feed_id = 0`); err != nil {
		return err
	}
	if err := r.tx.QueryRow(r.ctx, anyNodeRuns).Scan(&running); err != nil || !running {
		return err
	}
	return ErrNotEmpty
}

func (r *restorer) exec(statements string, params ...any) error {
	_, err := r.tx.Exec(r.ctx, statements, params...)
	return err
}

func (r *restorer) Table(table archive.Table) error {
	if err := r.flush(); err != nil {
		return err
	}
	if r.table = table; table.Name == archive.Sequences {
		return nil
	}
	name := pgx.Identifier{table.Name}.Sanitize()
	r.tables = append(r.tables, name)
	// Triggers are off meanwhile, since the dump already holds what they did.
	cleared, err := r.tx.Exec(r.ctx, `ALTER TABLE `+name+` DISABLE TRIGGER USER; DELETE FROM `+name+` WHERE ctid = (SELECT ctid FROM `+name+` LIMIT 1)`)
	if err != nil {
		return err
	}
	if slices.Contains([]string{"firehose", "health", "counts", "tasks", "tracker"}, table.Name) { // a cloud that nobody has used has these
		return r.exec(`DELETE FROM ` + name)
	} else if cleared.RowsAffected() > 0 {
		return ErrNotEmpty
	}
	return nil
}

func (r *restorer) Row(values []any) error {
	if r.table.Name == archive.Sequences {
		return r.exec(`SELECT setval(pg_get_serial_sequence(relname, 'id'), greatest(1, $2::bigint)) FROM data_tables WHERE relname = $1`, values...)
	}
	row := make([]any, len(values))
	for i, value := range values {
		if blob, ok := value.([]byte); ok {
			r.bytes += len(blob)
		}
		row[i] = bind(value)
	}
	if r.rows = append(r.rows, row); len(r.rows) < batchRows && r.bytes < batchBytes {
		return nil
	}
	return r.flush()
}

func (r *restorer) flush() error {
	if len(r.rows) == 0 {
		return nil
	}
	_, err := r.tx.CopyFrom(r.ctx, pgx.Identifier{r.table.Name}, r.table.Columns, pgx.CopyFromRows(r.rows))
	if r.rows, r.bytes = r.rows[:0], 0; err != nil {
		return fmt.Errorf("fill %s: %w", r.table.Name, err)
	}
	return nil
}

// finish moves each counter of ids past the rows.
func (r *restorer) finish() error {
	if err := r.flush(); err != nil {
		return err
	}
	for _, name := range r.tables {
		var sequence *string
		err := r.tx.QueryRow(r.ctx, `SELECT (SELECT pg_get_serial_sequence($1::text, attname) FROM pg_attribute
			WHERE attrelid = $1::text::regclass AND attidentity <> '')`, name).Scan(&sequence)
		if err == nil && sequence != nil {
			err = r.exec(`SELECT setval($1, greatest(1, max(id), pg_sequence_last_value($1))) FROM `+name+` HAVING count(*) > 0`, *sequence)
		}
		if err == nil {
			err = r.exec(`ALTER TABLE ` + name + ` ENABLE TRIGGER USER; ANALYZE ` + name)
		}
		if err != nil {
			return err
		}
	}
	return r.exec(`UPDATE last_event SET id = (SELECT coalesce(max(id), 0) FROM events)`)
}
