package sqlstore

import (
	"slices"
	"time"

	"rsscloud/cloud"
)

// One entry can change thousands of queries' feeds. A statement costs more than the row that it writes, so each step here
// is one statement for many feeds.

// A queryFeed is the state of a query's feed while its changes are saved.
type queryFeed struct {
	fanOut      cloud.FanOut // from the version that it had to the one that it has now
	lastEntry   int64        // the id of the last entry that it has
	subscribers int64
}

// A queryVersion is a new version of a query's feed.
type queryVersion struct {
	feedID, version int64
	entries         []int64
	news            cloud.News
}

// saveMatchedChanges gives queries' feeds new versions, with those of the matched entries that they do not have yet. It
// returns the fan-outs that it started.
func saveMatchedChanges(tx *session, changes []cloud.MatchedChange, now time.Time) ([]cloud.FanOut, error) {
	feeds, err := readQueryFeeds(tx, changes, now)
	if err != nil {
		return nil, err
	}
	versions := make([]queryVersion, 0, len(changes))
	changed := make([]*queryFeed, 0, len(feeds))
	for _, change := range changes {
		f := feeds[change.FeedID]
		if f == nil { // The query has been swept.
			continue
		}
		firstNew, _ := slices.BinarySearch(change.Entries, f.lastEntry+1)
		entries := change.Entries[firstNew:]
		if len(entries) == 0 {
			continue
		}
		if f.fanOut.To == f.fanOut.From {
			changed = append(changed, f)
		}
		news := cloud.NewsEdits
		if change.HasNew {
			news = cloud.NewsEntries
		}
		f.fanOut.To++
		f.fanOut.News = max(f.fanOut.News, news)
		f.lastEntry = entries[len(entries)-1]
		versions = append(versions, queryVersion{feedID: change.FeedID, version: f.fanOut.To, entries: entries, news: news})
	}
	err = inGroups(versions, func(group []queryVersion) error { return addQueryVersions(tx, group, now) })
	if err != nil {
		return nil, err
	}
	if err := advanceQueryFeeds(tx, changed, now); err != nil {
		return nil, err
	}
	return startQueryFanOuts(tx, changed)
}

// readQueryFeeds returns the feeds that the changes are for, by their ids.
func readQueryFeeds(tx *session, changes []cloud.MatchedChange, now time.Time) (map[int64]*queryFeed, error) {
	feeds := make(map[int64]*queryFeed, len(changes))
	var row queryFeed
	add := func() {
		f := row
		f.fanOut.To = f.fanOut.From
		f.fanOut.Started = now
		feeds[f.fanOut.FeedID] = &f
	}
	err := inGroups(changes, func(group []cloud.MatchedChange) error {
		ids := appendEach(make(args, 0, len(group)), group, func(c cloud.MatchedChange) int64 { return c.FeedID })
		return tx.queryRows(`SELECT f.id, f.url, f.version, f.subscribers, q.through
			FROM track_queries q JOIN feeds f ON f.id = q.feed_id WHERE q.feed_id IN `+placeholders(len(group)),
			ids, add, &row.fanOut.FeedID, &row.fanOut.FeedURL, &row.fanOut.From, &row.subscribers, &row.lastEntry)
	})
	return feeds, err
}

// addQueryVersions stores versions, each with its record in the history and its event.
func addQueryVersions(tx *session, versions []queryVersion, now time.Time) error {
	matches := append(make(args, 0, 1+3*len(versions)), millis(now))
	records := append(make(args, 0, 3+2*len(versions)), millis(now), string(cloud.RecordMatch), string(cloud.Changed))
	events := append(make(args, 0, 2+3*len(versions)), millis(now), int64(cloud.ListingQuery))
	for _, v := range versions {
		matches = append(matches, v.feedID, v.version, encodeIDs(v.entries))
		records = append(records, v.feedID, v.version)
		events = append(events, v.feedID, v.version, int64(v.news))
	}
	err := tx.exec(`INSERT INTO track_matches (at, feed_id, version, entries)
		SELECT ?, column1, column2, column3 FROM `+valuesTable(len(versions), 3)+` v`, matches...)
	if err != nil {
		return err
	}
	err = tx.exec(`INSERT INTO history (at, kind, outcome, feed_id, version, told, failed, open, micros, cause, status, detail, next_at)
		SELECT ?, ?, ?, column1, column2, 0, 0, 0, 0, '', 0, '', 0 FROM `+valuesTable(len(versions), 2)+` v`, records...)
	if err != nil {
		return err
	}
	return tx.exec(`INSERT INTO events (at, listed, feed_id, version, news)
		SELECT ?, ?, column1, column2, column3 FROM `+valuesTable(len(versions), 3)+` v`, events...)
}

// advanceQueryFeeds stores the version and the last entry that each feed has now.
func advanceQueryFeeds(tx *session, feeds []*queryFeed, now time.Time) error {
	return inGroups(feeds, func(group []*queryFeed) error {
		lastEntries := make(args, 0, 2*len(group))
		versions := append(make(args, 0, 1+2*len(group)), millis(now))
		for _, f := range group {
			lastEntries = append(lastEntries, f.fanOut.FeedID, f.lastEntry)
			versions = append(versions, f.fanOut.FeedID, f.fanOut.To)
		}
		pairs := valuesTable(len(group), 2)
		err := tx.exec(`UPDATE track_queries SET through = column2 FROM `+pairs+` v WHERE feed_id = column1`, lastEntries...)
		if err != nil {
			return err
		}
		return tx.exec(`UPDATE feeds SET touched_at = ?1, changed_at = ?1, as_of = ?1, version = column2 FROM `+pairs+` v
			WHERE id = column1`, versions...)
	})
}

// startQueryFanOuts starts the fan-outs of the feeds that have subscribers, and no fan-out running.
func startQueryFanOuts(tx *session, feeds []*queryFeed) (started []cloud.FanOut, err error) {
	small := make([]cloud.FanOut, 0, len(feeds))
	for _, f := range feeds {
		switch {
		case f.subscribers == 0:
		case f.subscribers < fewSubscribers:
			small = append(small, f.fanOut)
		default:
			large, err := startFanOut(tx, f.fanOut)
			if err != nil {
				return nil, err
			}
			if large != nil {
				started = append(started, *large)
			}
		}
	}
	started = slices.Grow(started, len(small))
	err = inGroups(small, func(group []cloud.FanOut) (err error) {
		started, err = startSmallFanOuts(tx, started, group)
		return err
	})
	return started, err
}

// startSmallFanOuts is startFanOut for feeds that have few subscribers and changed at the same time. It appends the
// fan-outs that it starts.
func startSmallFanOuts(tx *session, started, fanOuts []cloud.FanOut) ([]cloud.FanOut, error) {
	params := append(make(args, 0, 2+3*len(fanOuts)), millis(fanOuts[0].Started), int64(tx.claim))
	ids := make(args, 0, len(fanOuts))
	for _, f := range fanOuts {
		params = append(params, f.FeedID, f.From, f.To)
		ids = append(ids, f.FeedID)
	}
	running, err := collectColumn[int64](tx, `SELECT feed_id FROM fanouts WHERE feed_id IN `+placeholders(len(ids)), ids...)
	if err != nil {
		return nil, err
	}
	// Without a WHERE clause, SQLite would take ON for part of a join.
	err = tx.exec(`INSERT INTO fanouts (started_at, claimed, feed_id, from_version, to_version)
		SELECT ?, ?, column1, column2, column3 FROM `+valuesTable(len(fanOuts), 3)+` v WHERE true ON CONFLICT DO NOTHING`, params...)
	if err != nil {
		return nil, err
	}

	subscribers := make(map[int64][]cloud.Subscriber, len(fanOuts))
	var feedID int64
	var row subscriberRow
	add := func() { subscribers[feedID] = append(subscribers[feedID], row.subscriber()) }
	err = tx.queryRows(`SELECT `+subscriberColumns+`, feed_id FROM subscriptions WHERE feed_id IN `+placeholders(len(ids))+`
		ORDER BY feed_id, key`, ids, add, append(row.columns(), &feedID)...)
	if err != nil {
		return nil, err
	}
	for _, f := range fanOuts {
		if !slices.Contains(running, f.FeedID) {
			f.Claim = tx.claim
			f.All = subscribers[f.FeedID]
			started = append(started, f)
		}
	}
	return started, nil
}
