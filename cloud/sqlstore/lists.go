package sqlstore

import (
	"cmp"
	"context"
	"strings"
	"time"

	"rsscloud/cloud"
)

const (
	// useSlack dates a use of a list ahead, so that a busy list is seldom written.
	useSlack     = time.Hour
	listedAtOnce = 2000
)

// AddList makes an empty list.
func (s *Store) AddList(_ context.Context, id, network string, now time.Time) error {
	return s.writeRows(nil, func(tx *session) error {
		return tx.exec(`INSERT INTO lists (key, network, used_at) VALUES (?, ?, ?)`, id, network, ms(now.Add(useSlack)))
	})
}

// ListsSize measures a network's lists.
func (s *Store) ListsSize(_ context.Context, network string) (lists, feeds int, err error) {
	_, err = s.read.row(`SELECT count(*), coalesce(sum(feeds), 0) FROM lists WHERE network = ?`, args{network}, &lists, &feeds)
	return lists, feeds, err
}

// ListBytes measures a list's text.
func (s *Store) ListBytes(_ context.Context, id string) (bytes int, err error) {
	_, err = s.read.row(`SELECT coalesce(sum(octet_length(url) + octet_length(spelled)), 0) FROM list_feeds
		WHERE list_id = (SELECT id FROM lists WHERE key = ?)`, args{id}, &bytes)
	return bytes, err
}

// UseList notes a use of a list.
func (s *Store) UseList(_ context.Context, id string, now time.Time) (info cloud.ListInfo, found bool, err error) {
	var used int64
	found, err = s.read.row(`SELECT network, feeds, used_at FROM lists WHERE key = ?`, args{id}, &info.Network, &info.Feeds, &used)
	if !found || used >= ms(now) {
		return info, found, err
	}
	err = s.writeRows([]string{id}, func(tx *session) error {
		changed, err := tx.change(`UPDATE lists SET used_at = ? WHERE key = ?`, ms(now.Add(useSlack)), id)
		found = changed > 0
		return err
	})
	return info, found, err
}

// ListFeeds reads a list in pages, so as not to hold a connection for long.
func (s *Store) ListFeeds(_ context.Context, id string) (feeds []cloud.FollowedFeed, err error) {
	for f := (cloud.FollowedFeed{}); ; {
		before := len(feeds)
		err = s.read.rows(`SELECT l.url, spelled, coalesce(f.id, 0), named_until, entries_until
			FROM list_feeds l LEFT JOIN feeds f ON f.url = l.url
			WHERE list_id = (SELECT id FROM lists WHERE key = ?) AND l.url > ? ORDER BY l.url LIMIT ?`, args{id, f.URL, listedAtOnce},
			func() { feeds = append(feeds, f) }, &f.URL, &f.Spelled, &f.ID, when(&f.Until), when(&f.EntriesUntil))
		if err != nil || len(feeds)-before < listedAtOnce {
			return feeds, err
		}
	}
}

// EditList drops feeds from a list and adds others.
func (s *Store) EditList(_ context.Context, id string, add, drop []cloud.FollowedFeed) error {
	keys := func(cloud.FollowedFeed) []string { return []string{id} }
	err := writeGroups(s, drop, keys, func(tx *session, group []cloud.FollowedFeed) error {
		urls, params := listOf(args{id}, group, urlOf)
		return tx.exec(`DELETE FROM list_feeds WHERE list_id = (SELECT id FROM lists WHERE key = ?) AND url IN `+urls, params...)
	})
	if err != nil {
		return err
	}
	err = writeGroups(s, add, keys, func(tx *session, group []cloud.FollowedFeed) error {
		var params args
		for _, f := range group {
			params = append(params, f.URL, f.Spelled)
		}
		return tx.exec(`INSERT INTO list_feeds (list_id, url, spelled) SELECT id, column1, column2
			FROM lists, (VALUES (?, ?)`+strings.Repeat(", (?, ?)", len(group)-1)+`) added WHERE key = ? ON CONFLICT DO NOTHING`, append(params, id)...)
	})
	return cmp.Or(err, s.post(cloud.NoticeList, id))
}

// DeleteList takes away a list's key, and leaves its rows to the next sweep. Until then they count against their network.
func (s *Store) DeleteList(_ context.Context, id string) error {
	return s.write(func(tx *session) error {
		return cmp.Or(tx.exec(`UPDATE lists SET key = NULL WHERE key = ?`, id), tx.post(cloud.NoticeList, id))
	})
}

func (s *Store) sweepLists(ctx context.Context, r cloud.Retention) error {
	var id int64
	ids, err := collect(s.read, &id, `SELECT id FROM lists WHERE key IS NULL OR used_at < ?`, args{ms(r.Lists)}, &id)
	for _, id := range ids {
		for more := true; err == nil && more; {
			err = s.step(ctx, func(tx *session) error {
				// The key goes first, so that nobody follows half a list.
				err := tx.exec(`UPDATE lists SET key = NULL WHERE id = ? AND used_at < ?`, id, ms(r.Lists))
				deleted, deleteErr := tx.change(`DELETE FROM list_feeds WHERE list_id = (SELECT id FROM lists WHERE id = ?1 AND key IS NULL)
					AND url IN (SELECT url FROM list_feeds WHERE list_id = ?1 LIMIT ?2)`, id, rowsAtOnce)
				more = deleted == rowsAtOnce
				return cmp.Or(err, deleteErr, tx.exec(`DELETE FROM lists WHERE id = ? AND key IS NULL AND feeds = 0`, id))
			})
		}
	}
	return err
}
