package postgres

import (
	"context"
	"fmt"

	"rsscloud/cloud"
)

// Post returns the statement that posts a notice.
func (n *node) Post(notice cloud.Notice) (string, []any) {
	return `INSERT INTO notices (node, kind, key) VALUES (?, ?, ?)`, []any{n.name, string(notice.Kind), notice.Key}
}

// Notices returns what the other nodes have posted since the last call. Calls must not overlap.
func (db *DB) Notices(context.Context) (notices []cloud.Notice, err error) {
	ctx, cancel := db.Statement()
	defer cancel()
	rows, err := db.readers.QueryContext(ctx, `SELECT id, node, kind, key FROM notices WHERE id > $1 ORDER BY id`, db.lastNoticeID)
	if err != nil {
		return nil, fmt.Errorf("read notices: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		var postedBy string
		var notice cloud.Notice
		if err := rows.Scan(&db.lastNoticeID, &postedBy, &notice.Kind, &notice.Key); err != nil {
			return notices, err
		}
		if postedBy != db.name {
			notice.Key = unescapeText(notice.Key)
			notices = append(notices, notice)
		}
	}
	return notices, rows.Err()
}
