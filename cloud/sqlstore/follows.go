package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rsscloud/cloud"
)

// The column feeds.named_until holds the time until which streams or lists follow a feed. A sweep sets it to 0 once that
// has passed.

func urlOf(f cloud.FollowedFeed) string { return f.URL }

// LookUp fills in the ID and the times of those feeds that are known.
func (s *Store) LookUp(_ context.Context, feeds []cloud.FollowedFeed) error {
	return inGroups(feeds, func(group []cloud.FollowedFeed) error {
		var row cloud.FollowedFeed
		fillIn := func() {
			i := slices.IndexFunc(group, func(f cloud.FollowedFeed) bool { return f.URL == row.URL })
			group[i].ID = row.ID
			group[i].Until = row.Until
			group[i].EntriesUntil = row.EntriesUntil
		}
		return s.read.queryRows(`SELECT url, id, named_until, entries_until FROM feeds WHERE url IN `+placeholders(len(group)),
			appendEach(nil, group, urlOf), fillIn, &row.URL, &row.ID, asTime(&row.Until), asTime(&row.EntriesUntil))
	})
}

// FollowFeeds makes feeds wanted for a time, and fills in their ID, Unread and OverLimit. The feeds must be distinct.
func (s *Store) FollowFeeds(_ context.Context, req cloud.FollowRequest) error {
	keysOf := func(f *cloud.FollowedFeed) []string { return []string{req.Caller, f.URL} }
	return writeGroups(s, req.Feeds, keysOf, func(tx *session, group []*cloud.FollowedFeed) error {
		if err := followGroup(tx, req, group); err != nil {
			return fmt.Errorf("follow feeds: %w", err)
		}
		return nil
	})
}

// A followState is what following a feed needs to know of it. It is zero for an unknown feed.
type followState struct {
	id     int64
	wanted bool
	// baselineHandled is true if the feed has a baseline, or an earlier follower has asked for one.
	baselineHandled bool
	// lacksMemory is true if the feed has a baseline, but its entries are not remembered.
	lacksMemory bool
}

func followGroup(tx *session, req cloud.FollowRequest, feeds []*cloud.FollowedFeed) error {
	var url string
	var row followState
	states := map[string]followState{}
	urls := appendEach(nil, feeds, func(f *cloud.FollowedFeed) string { return f.URL })
	err := tx.queryRows(`SELECT url, id, `+isWanted+`, named_until > 0 OR NOT (`+lacksBaseline+`), remembered = 0 AND NOT (`+lacksBaseline+`)
		FROM feeds WHERE url IN `+placeholders(len(feeds)),
		urls, func() { states[url] = row }, &url, &row.id, &row.wanted, &row.baselineHandled, &row.lacksMemory)
	if err != nil {
		return err
	}
	for _, f := range feeds {
		if err := followFeed(tx, req, f, states[f.URL]); err != nil {
			return err
		}
	}
	times := args{millis(req.Until), millis(req.EntriesUntil)}
	return tx.exec(extendFollows+placeholders(len(feeds)), appendEach(times, feeds, func(f *cloud.FollowedFeed) int64 { return f.ID })...)
}

func followFeed(tx *session, req cloud.FollowRequest, f *cloud.FollowedFeed, state followState) (err error) {
	f.ID = state.id
	f.Unread = !state.baselineHandled || state.lacksMemory && !req.EntriesUntil.IsZero()
	if !state.wanted {
		f.ID, err = startWanting(tx, state.id, wantRequest{
			url: f.URL, alias: f.Alias, caller: req.Caller, maxFeeds: req.MaxFeeds, now: req.Now, poll: req.Poll,
		})
		if err != nil {
			return err
		}
	}
	f.OverLimit = f.ID == 0
	if req.QueueBaselines && f.Unread && !f.OverLimit {
		return putTask(tx, cloud.Task{Kind: cloud.TaskBaseline, Key: f.URL, Due: req.Now})
	}
	return nil
}

// extendFollows raises the times until which feeds are followed and their entries are stored. A list of ids completes it.
const extendFollows = `UPDATE feeds SET named_until = CASE WHEN ?1 > named_until THEN ?1 ELSE named_until END,
	entries_until = CASE WHEN ?2 > entries_until THEN ?2 ELSE entries_until END WHERE id IN `

// KeepFollowed raises the times of those feeds that are still followed.
func (s *Store) KeepFollowed(_ context.Context, feedIDs []int64, until, entriesUntil time.Time) error {
	keysOf := func(int64) []string { return []string{"follows"} }
	return writeGroups(s, feedIDs, keysOf, func(tx *session, group []int64) error {
		times := args{millis(until), millis(entriesUntil)}
		return tx.exec(extendFollows+placeholders(len(group))+` AND named_until > 0`, appendEach(times, group, itself)...)
	})
}

// sweepFollows marks the feeds whose followers have not renewed them as no longer followed.
func (s *Store) sweepFollows(ctx context.Context, r cloud.Retention) error {
	const hasRunOut = `id BETWEEN ?1 AND ?2 AND named_until > 0 AND named_until < ?3`
	return s.eachRange(ctx, "feeds", rowsPerWrite, func(first, last int64) error {
		params := args{first, last, millis(r.Contents)}
		found, err := s.read.exists(`SELECT 1 FROM feeds WHERE `+hasRunOut+` LIMIT 1`, params...)
		if err != nil || !found {
			return err
		}
		return s.exclusiveStep(ctx, func(tx *session) error {
			return tx.exec(`UPDATE feeds SET named_until = 0 WHERE `+hasRunOut, params...)
		})
	})
}
