package sqlstore

import (
	"context"
	"time"

	"rsscloud/cloud"
)

// FeedReport describes a feed and counts its subscriptions.
func (s *Store) FeedReport(_ context.Context, feedID int64, now time.Time) (r cloud.FeedReport, err error) {
	// The key of a recheck is the feed's URL. In a cluster, a space and the name of a node follow it.
	var stored int
	_, err = s.read.queryRow(`SELECT title, changed_at, named_until > 0, subscribers,
		(SELECT min(due) FROM tasks WHERE kind = ?2 AND key BETWEEN url AND url || ' ~') FROM feeds WHERE id = ?1`,
		args{feedID, int64(cloud.TaskRecheck)}, &r.Title, asTime(&r.Changed), &r.Followed, &stored, asTime(&r.NextLook))
	if err != nil {
		return r, err
	}

	// Each protocol gets a column, because GROUP BY would sort all the subscriptions first.
	var live [lastProtocol + 1]int
	query := `SELECT count(due), min(due)`
	columns := []any{&r.Owed, asTime(&r.NextRetry)}
	for p := firstProtocol; p <= lastProtocol; p++ {
		query += `, count(*) FILTER (WHERE protocol = ` + literal(p) + `)`
		columns = append(columns, &live[p])
	}
	query += ` FROM subscriptions WHERE feed_id = ? AND expires > ?`
	_, err = s.read.queryRow(query, args{feedID, millis(now)}, columns...)

	r.Live = map[cloud.Protocol]int{}
	expired := stored
	for p, count := range live {
		expired -= count
		if count > 0 {
			r.Live[cloud.Protocol(p)] = count
		}
	}
	r.Expired = max(expired, 0) // Subscriptions may have been added between the two queries.
	return r, err
}

// The protocols are numbered without gaps from the first to the last.
const (
	firstProtocol = cloud.REST
	lastProtocol  = cloud.XMPP
)

// SubscriptionState describes a subscription. It returns nil if there is none.
func (s *Store) SubscriptionState(_ context.Context, feedID, key int64) (*cloud.SubscriptionState, error) {
	var state cloud.SubscriptionState
	found, err := s.read.queryRow(`SELECT protocol, secret IS NOT NULL, expires, has, due IS NOT NULL, due IS NOT NULL AND claimed > 0, due
		FROM subscriptions WHERE feed_id = ? AND key = ?`, args{feedID, key},
		&state.Protocol, &state.Signed, asTime(&state.Expires), &state.Has, &state.Owed, &state.Sending, asTime(&state.Due))
	if err != nil || !found {
		return nil, err
	}
	return &state, nil
}
