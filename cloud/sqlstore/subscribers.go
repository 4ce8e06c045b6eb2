package sqlstore

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"rsscloud/cloud"
)

// subscriberColumns selects what a notification needs to know of a subscription.
//
// Reading these is a tenth of a notification's cost, and each column adds to it, so the small values share columns. One
// integer holds has, then the protocol in five bits, one bit for only_new, and one for whether a notification is owed.
// One text holds the callback, topic, procedure and hub, with newlines between them, which none of them can contain.
const subscriberColumns = `key, expires, has * 128 + protocol * 4 + only_new * 2 + CASE WHEN due IS NULL THEN 0 ELSE 1 END,
	concat_ws('` + "\n" + `', callback, topic, procedure, hub), secret`

// A subscriberRow scans subscriberColumns. Its fields have the types that database/sql fills fastest.
type subscriberRow struct {
	key, expires int64
	numbers      int64
	texts        string
	secret       sql.RawBytes
}

func (r *subscriberRow) columns() []any {
	return []any{&r.key, &r.expires, &r.numbers, &r.texts, &r.secret}
}

func (r *subscriberRow) subscriber() cloud.Subscriber {
	s := cloud.Subscriber{Key: r.key, Expires: time.UnixMilli(r.expires)}
	s.Has = r.numbers / 128
	s.Protocol = cloud.Protocol(r.numbers % 128 / 4) //nolint:gosec // It was written from a Protocol.
	s.OnlyNew = r.numbers%4 >= 2
	s.Owed = r.numbers%2 == 1

	rest := r.texts
	s.Callback, rest, _ = strings.Cut(rest, "\n")
	s.Topic, rest, _ = strings.Cut(rest, "\n")
	s.Procedure, s.Hub, _ = strings.Cut(rest, "\n")
	s.Secret = string(r.secret)
	return s
}

// fewSubscribers is the size below which a fan-out's subscribers are read in the commit that starts it, while their page
// of the database is at hand.
const fewSubscribers = 16

// Chunk returns up to limit subscriptions of a feed whose keys follow after, in the order of their keys.
func (s *Store) Chunk(_ context.Context, feedID, after int64, limit int) ([]cloud.Subscriber, error) {
	return readSubscribers(s.read, feedID, after, limit)
}

func readSubscribers(s *session, feedID, after int64, limit int) (subscribers []cloud.Subscriber, err error) {
	var row subscriberRow
	add := func() {
		if len(subscribers) == fewSubscribers {
			// A feed tends to have either a few subscribers or very many.
			subscribers = slices.Grow(subscribers, limit-fewSubscribers)
		}
		subscribers = append(subscribers, row.subscriber())
	}
	err = s.queryRows(`SELECT `+subscriberColumns+` FROM subscriptions WHERE feed_id = ? AND key > ? ORDER BY key LIMIT ?`,
		args{feedID, after, limit}, add, row.columns()...)
	return subscribers, err
}
