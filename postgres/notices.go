package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"rsscloud/cloud"
)

// Post returns the statement that posts a notice.
func (n *node) Post(notice cloud.Notice) (string, []any) {
	return `INSERT INTO notices (node, kind, key) VALUES (?, ?, ?)`, []any{n.name, string(notice.Kind), notice.Key}
}

// Notices returns what the other nodes have posted since the last call. Calls must not overlap.
func (db *DB) Notices(context.Context) (notices []cloud.Notice, err error) {
	ctx, done := db.Statement()
	defer done()
	rows, err := db.readers.QueryContext(ctx, `SELECT id, node, kind, key FROM notices WHERE id > $1 ORDER BY id`, db.lastNotice)
	if err != nil {
		return nil, fmt.Errorf("read notices: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		var node string
		var n cloud.Notice
		if err := rows.Scan(&db.lastNotice, &node, &n.Kind, &n.Key); err != nil {
			return notices, err
		}
		if node != db.name {
			notices = append(notices, n)
		}
	}
	return notices, rows.Err()
}

// Listen passes on the hints that the schema's triggers send.
func (db *DB) Listen(ctx context.Context, hear func(cloud.Hint)) {
	for ctx.Err() == nil {
		_ = db.listen(ctx, hear) // without hints, each loop still looks once a second
		select {
		case <-ctx.Done():
		case <-time.After(renewal / 5):
		}
	}
}

// listen ends with the node's claim, as a connection that has gone silent would otherwise never end.
func (db *DB) listen(ctx context.Context, hear func(cloud.Hint)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	term, _ := db.Term()
	defer context.AfterFunc(term, cancel)()
	conn, err := pgx.ConnectConfig(ctx, db.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `SELECT listen_for_hints()`); err != nil {
		return err
	}
	for _, missed := range []cloud.Hint{cloud.HintEvent, cloud.HintFanOut, cloud.HintNotice} {
		hear(missed)
	}
	for {
		n, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		hear(cloud.Hint(n.Payload))
	}
}
