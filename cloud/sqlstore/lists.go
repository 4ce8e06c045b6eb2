package sqlstore

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"rsscloud/cloud"
)

const (
	// listUseSlack is how far ahead a use of a list is dated, so that a busy list is seldom written.
	listUseSlack = time.Hour
	// listPageSize is the number of feeds that ListFeeds reads in one query.
	listPageSize = 2000
	// urlsPerNotice is the most URLs that one notice of an edit names.
	urlsPerNotice = 1000

	// inList selects the rows of list_feeds of one list. Its parameter is the list's public id, which is lists.key.
	inList = `list_id = (SELECT id FROM lists WHERE key = ?)`
)

// AddList makes an empty list.
func (s *Store) AddList(_ context.Context, id, network string, now time.Time) error {
	return s.writeShared(nil, func(tx *session) error {
		return tx.exec(`INSERT INTO lists (key, network, used_at) VALUES (?, ?, ?)`, id, network, millis(now.Add(listUseSlack)))
	})
}

// ListsSize returns the number of a network's lists, and of the feeds in all of them.
func (s *Store) ListsSize(_ context.Context, network string) (lists, feeds int, err error) {
	_, err = s.read.queryRow(`SELECT count(*), coalesce(sum(feeds), 0) FROM lists WHERE network = ?`, args{network}, &lists, &feeds)
	return lists, feeds, err
}

// ListBytes returns the length of all of a list's URLs and their spellings.
func (s *Store) ListBytes(_ context.Context, id string) (bytes int, err error) {
	_, err = s.read.queryRow(`SELECT coalesce(sum(octet_length(url) + octet_length(spelled)), 0) FROM list_feeds WHERE `+inList, args{id}, &bytes)
	return bytes, err
}

// UseList notes a use of a list, and describes the list if it exists.
func (s *Store) UseList(_ context.Context, id string, now time.Time) (info cloud.ListInfo, found bool, err error) {
	var usedAt int64
	found, err = s.read.queryRow(`SELECT network, feeds, used_at FROM lists WHERE key = ?`, args{id}, &info.Network, &info.Feeds, &usedAt)
	if err != nil || !found || usedAt >= millis(now) {
		return info, found, err
	}
	err = s.writeShared([]string{id}, func(tx *session) error {
		updated, err := tx.execCount(`UPDATE lists SET used_at = ? WHERE key = ?`, millis(now.Add(listUseSlack)), id)
		found = updated > 0
		return err
	})
	return info, found, err
}

// ListFeeds returns a list's feeds in the order of their URLs. It reads them in pages, so as not to hold a connection for
// long.
func (s *Store) ListFeeds(_ context.Context, id string) (feeds []cloud.FollowedFeed, err error) {
	var f cloud.FollowedFeed // Between pages it holds the last feed that was read.
	for {
		before := len(feeds)
		err := s.read.queryRows(`SELECT l.url, spelled, coalesce(f.id, 0), named_until, entries_until
			FROM list_feeds l LEFT JOIN feeds f ON f.url = l.url WHERE `+inList+` AND l.url > ? ORDER BY l.url LIMIT ?`,
			args{id, f.URL, listPageSize}, func() { feeds = append(feeds, f) },
			&f.URL, &f.Spelled, &f.ID, asTime(&f.Until), asTime(&f.EntriesUntil))
		if err != nil || len(feeds)-before < listPageSize {
			return feeds, err
		}
	}
}

// ListFeedsAmong returns what ListFeeds would, but only for some canonical URLs. Its cost does not depend on the length
// of the list.
func (s *Store) ListFeedsAmong(ctx context.Context, id string, urls []string) ([]cloud.FollowedFeed, error) {
	distinct := slices.Compact(slices.Sorted(slices.Values(urls)))
	var feeds []cloud.FollowedFeed
	err := inGroups(distinct, func(group []string) error {
		// The subquery makes one key lookup for each URL. With IN or a join, PostgreSQL may choose to read the whole list.
		var f cloud.FollowedFeed
		return s.read.queryRows(`SELECT url, spelled FROM (
				SELECT column1 AS url, (SELECT spelled FROM list_feeds WHERE `+inList+` AND url = column1) AS spelled
				FROM `+valuesTable(len(group), 1)+` asked
			) found WHERE spelled IS NOT NULL`,
			appendEach(args{id}, group, itself), func() { feeds = append(feeds, f) }, &f.URL, &f.Spelled)
	})
	if err != nil {
		return nil, err
	}
	if err := s.LookUp(ctx, feeds); err != nil {
		return nil, err
	}
	return feeds, nil
}

// EditList drops feeds from a list and then adds others, in several commits if they are many.
//
// It then tells the other nodes which URLs to look up again. It does so even after a failure, because the earlier commits
// stand, and in a cluster the one that failed may stand too.
func (s *Store) EditList(_ context.Context, id string, add, drop []cloud.FollowedFeed) error {
	editErr := s.editList(id, add, drop)
	noticeErr := s.postListEdit(id, add, drop)
	return cmp.Or(editErr, noticeErr)
}

func (s *Store) editList(id string, add, drop []cloud.FollowedFeed) error {
	keysOf := func(cloud.FollowedFeed) []string { return []string{id} }
	err := writeGroups(s, drop, keysOf, func(tx *session, group []cloud.FollowedFeed) error {
		return tx.exec(`DELETE FROM list_feeds WHERE `+inList+` AND url IN `+placeholders(len(group)), appendEach(args{id}, group, urlOf)...)
	})
	if err != nil {
		return err
	}
	return writeGroups(s, add, keysOf, func(tx *session, group []cloud.FollowedFeed) error {
		var params args
		for _, f := range group {
			params = append(params, f.URL, f.Spelled)
		}
		params = append(params, id)
		return tx.exec(`INSERT INTO list_feeds (list_id, url, spelled) SELECT id, column1, column2
			FROM lists, `+valuesTable(len(group), 2)+` added WHERE key = ? ON CONFLICT DO NOTHING`, params...)
	})
}

// postListEdit posts the notices that name every URL of an edit.
func (s *Store) postListEdit(id string, add, drop []cloud.FollowedFeed) error {
	if s.dialect.Cluster == nil {
		return nil
	}
	for feeds := range slices.Chunk(slices.Concat(drop, add), urlsPerNotice) {
		lines := []string{id}
		for _, f := range feeds {
			lines = append(lines, f.URL)
		}
		if err := s.writeNotice(cloud.NoticeListFeeds, strings.Join(lines, "\n")); err != nil {
			return err
		}
	}
	return nil
}

// DeleteList takes away a list's public id, and leaves its rows for the next sweep to delete. Until then they still count
// against the list's network.
func (s *Store) DeleteList(_ context.Context, id string) error {
	return s.writeExclusive(func(tx *session) error {
		if err := tx.exec(`UPDATE lists SET key = NULL WHERE key = ?`, id); err != nil {
			return err
		}
		return tx.postNotice(cloud.NoticeList, id)
	})
}

// sweepLists removes the lists that were deleted or have gone unused.
func (s *Store) sweepLists(ctx context.Context, r cloud.Retention) error {
	rowIDs, err := collectColumn[int64](s.read, `SELECT id FROM lists WHERE key IS NULL OR used_at < ?`, millis(r.Lists))
	if err != nil {
		return err
	}
	for _, rowID := range rowIDs {
		more := true
		for more {
			err := s.exclusiveStep(ctx, func(tx *session) (err error) {
				more, err = sweepListStep(tx, rowID, r.Lists)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// sweepListStep deletes some of a list's feeds, and the list itself once it is empty. It reports whether feeds may be left.
// A list that has been used since usedBefore is left alone.
func sweepListStep(tx *session, rowID int64, usedBefore time.Time) (more bool, err error) {
	// The public id goes first, so that nobody can follow half a list.
	if err := tx.exec(`UPDATE lists SET key = NULL WHERE id = ? AND used_at < ?`, rowID, millis(usedBefore)); err != nil {
		return false, err
	}
	deleted, err := tx.execCount(`DELETE FROM list_feeds WHERE list_id = (SELECT id FROM lists WHERE id = ?1 AND key IS NULL)
		AND url IN (SELECT url FROM list_feeds WHERE list_id = ?1 LIMIT ?2)`, rowID, rowsPerWrite)
	if err != nil {
		return false, err
	}
	if err := tx.exec(`DELETE FROM lists WHERE id = ? AND key IS NULL AND feeds = 0`, rowID); err != nil {
		return false, err
	}
	return deleted == rowsPerWrite, nil
}
