package sqlstore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"rsscloud/cloud"
)

// Import adds subscriptions, and owes them nothing. One that is here and alive keeps its terms, and its lease can only
// grow. They go in one transaction, but in a cluster in many: the other nodes would not wait for so many round trips.
func (s *Store) Import(_ context.Context, batch []cloud.Import, now time.Time) (total cloud.ImportCounts, err error) {
	atOnce := max(1, len(batch))
	if s.dialect.Cluster != nil {
		atOnce = leasesAtOnce
	}
	for some := range slices.Chunk(batch, atOnce) {
		keys := []string{cloud.ImportedBy}
		for _, in := range some {
			keys = append(keys, in.FeedURL)
		}
		var counts cloud.ImportCounts
		err = s.writeRows(keys, func(tx *session) (err error) {
			counts = total
			var feed importedFeed
			for i := 0; err == nil && i < len(some); i++ {
				if some[i].FeedURL != feed.url {
					feed, err = wantImported(tx, some[i], now)
				}
				if err == nil {
					err = feed.add(tx, some[i], now, &counts)
				}
			}
			return err
		})
		if err != nil {
			return total, fmt.Errorf("import: %w", err)
		}
		total = counts
	}
	return total, nil
}

type importedFeed struct {
	url                                  string
	id, version, bodyUntil, entriesUntil int64
}

func wantImported(tx *session, in cloud.Import, now time.Time) (f importedFeed, err error) {
	var wanted int64
	f.url = in.FeedURL
	_, err = tx.row(`SELECT id, version, subscribers + named_until, body_until, entries_until FROM feeds WHERE url = ?`,
		args{f.url}, &f.id, &f.version, &wanted, &f.bodyUntil, &f.entriesUntil)
	if err == nil && wanted == 0 {
		f.id, err = want(tx, wanting{feedID: f.id, url: f.url, alias: in.Alias, caller: cloud.ImportedBy, now: now})
	}
	return f, err
}

func (f *importedFeed) add(tx *session, in cloud.Import, now time.Time, counts *cloud.ImportCounts) error {
	if ms(in.BodyUntil) > f.bodyUntil || ms(in.EntriesUntil) > f.entriesUntil {
		f.bodyUntil, f.entriesUntil = max(f.bodyUntil, ms(in.BodyUntil)), max(f.entriesUntil, ms(in.EntriesUntil))
		if err := keepContent(tx, f.id, in.BodyUntil, in.EntriesUntil); err != nil {
			return err
		}
	}
	topic := in.Topic
	if topic == f.url {
		topic = ""
	}
	row := args{f.id, in.Key(), ms(in.Expires), int64(in.Protocol), in.Procedure, blob(in.Secret), in.Callback, topic, in.Hub, f.version, ms(now)}
	added, err := tx.change(`INSERT INTO subscriptions (feed_id, key, expires, protocol, procedure, secret, callback, topic, hub, has)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
		ON CONFLICT (feed_id, key) DO UPDATE SET expires = ?3, protocol = ?4, procedure = ?5, secret = ?6, callback = ?7, topic = ?8, hub = ?9
		WHERE subscriptions.expires <= ?11`, row...)
	if added > 0 || err != nil {
		counts.Added++
		return err
	}
	extended, err := tx.change(`UPDATE subscriptions SET expires = ?3 WHERE feed_id = ?1 AND key = ?2 AND expires < ?3
		AND protocol = ?4 AND procedure = ?5 AND secret IS NOT DISTINCT FROM ?6`, row[:6]...)
	if extended > 0 {
		counts.Extended++
	} else {
		counts.Kept++
	}
	return err
}

// EachSubscription calls do with every subscription, feed by feed, up to its first error.
func (s *Store) EachSubscription(_ context.Context, do func(sub cloud.Subscription, expires time.Time) error) error {
	var r subscriberRow
	var feedURL string
	var failed error
	err := s.read.rows(`SELECT `+subscriberColumns+`, url FROM subscriptions JOIN feeds ON id = feed_id ORDER BY feed_id, key`, nil, func() {
		if sub := r.subscriber(); failed == nil {
			sub.Topic = cmp.Or(sub.Topic, feedURL)
			failed = do(sub.Subscription, sub.Expires)
		}
	}, append(r.columns(), &feedURL)...)
	return cmp.Or(failed, err)
}
