package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"rsscloud/cloud"
)

// Listen calls hear with each hint that the schema's triggers send, until ctx ends.
func (db *DB) Listen(ctx context.Context, hear func(cloud.Hint)) {
	for ctx.Err() == nil {
		// An error is ignored because hints only save time. Without them, a node still looks for work every second.
		_ = db.listenOnce(ctx, hear)
		select {
		case <-ctx.Done():
		case <-time.After(retryInterval):
		}
	}
}

// listenOnce listens on one connection until that fails. It also ends when the node's claim lapses, because a connection
// that has gone silent would never fail.
func (db *DB) listenOnce(ctx context.Context, hear func(cloud.Hint)) error {
	termCtx, _ := db.Term()
	ctx, cancel := untilTermEnds(ctx, termCtx)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, db.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `SELECT listen_for_hints()`); err != nil {
		return err
	}
	// Any hint may have been missed while no connection was listening.
	for _, hint := range []cloud.Hint{cloud.HintEvent, cloud.HintFanOut, cloud.HintNotice} {
		hear(hint)
	}
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		hear(cloud.Hint(notification.Payload))
	}
}
