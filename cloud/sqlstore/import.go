package sqlstore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"rsscloud/cloud"
)

// Import adds subscriptions, and owes them no notification. A live subscription that is already stored keeps its terms,
// and its lease can only grow.
//
// The batch is one transaction, except in a cluster, where the other nodes could not wait for so many round trips.
func (s *Store) Import(_ context.Context, batch []cloud.Import, now time.Time) (total cloud.ImportCounts, err error) {
	perWrite := max(1, len(batch))
	if s.dialect.Cluster != nil {
		perWrite = leasesPerWrite
	}
	for imports := range slices.Chunk(batch, perWrite) {
		keys := []string{cloud.ImportedBy}
		for _, in := range imports {
			keys = append(keys, in.FeedURL)
		}
		var counts cloud.ImportCounts
		err := s.writeShared(keys, func(tx *session) error {
			counts = total
			return importAll(tx, imports, now, &counts)
		})
		if err != nil {
			return total, fmt.Errorf("import: %w", err)
		}
		total = counts
	}
	return total, nil
}

// importAll imports subscriptions, and adds them to counts. It reads a feed once for each run of its subscriptions.
func importAll(tx *session, imports []cloud.Import, now time.Time, counts *cloud.ImportCounts) (err error) {
	var feed *subscribedFeed
	for i, in := range imports {
		if i == 0 || in.FeedURL != imports[i-1].FeedURL {
			feed, err = wantForSubscriber(tx, wantRequest{url: in.FeedURL, alias: in.Alias, caller: cloud.ImportedBy, now: now})
			if err != nil {
				return err
			}
		}
		if err := importOne(tx, feed, in, now, counts); err != nil {
			return err
		}
	}
	return nil
}

func importOne(tx *session, feed *subscribedFeed, in cloud.Import, now time.Time, counts *cloud.ImportCounts) error {
	if err := feed.keepContents(tx, in.BodyUntil, in.EntriesUntil); err != nil {
		return err
	}
	key := in.Key()
	secret := blobOrNull(in.Secret)

	// This adds the subscription, or replaces one that has expired.
	added, err := tx.execCount(`INSERT INTO subscriptions (feed_id, key, expires, protocol, procedure, secret, callback, topic, hub, has, only_new)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?12)
		ON CONFLICT (feed_id, key) DO UPDATE SET expires = ?3, protocol = ?4, procedure = ?5, secret = ?6, callback = ?7, topic = ?8, hub = ?9,
		only_new = ?12 WHERE subscriptions.expires <= ?11`,
		feed.id, key, millis(in.Expires), int64(in.Protocol), in.Procedure, secret, in.Callback, storedTopic(in.Lease), in.Hub, feed.version, millis(now),
		in.OnlyNew)
	if err != nil {
		return err
	}
	if added > 0 {
		counts.Added++
		return nil
	}

	// A live subscription's lease is extended only if the import has the same terms.
	extended, err := tx.execCount(`UPDATE subscriptions SET expires = ?3 WHERE feed_id = ?1 AND key = ?2 AND expires < ?3
		AND protocol = ?4 AND procedure = ?5 AND secret IS NOT DISTINCT FROM ?6`,
		feed.id, key, millis(in.Expires), int64(in.Protocol), in.Procedure, secret)
	if err != nil {
		return err
	}
	if extended > 0 {
		counts.Extended++
	} else {
		counts.Kept++
	}
	return nil
}

// EachSubscription calls do with every subscription, feed by feed, until do returns an error.
func (s *Store) EachSubscription(_ context.Context, do func(sub cloud.Subscription, expires time.Time) error) error {
	var row subscriberRow
	var feedURL string
	var doErr error
	onRow := func() {
		if doErr != nil {
			return
		}
		sub := row.subscriber()
		sub.Topic = cmp.Or(sub.Topic, feedURL)
		doErr = do(sub.Subscription, sub.Expires)
	}
	readErr := s.read.queryRows(`SELECT `+subscriberColumns+`, url FROM subscriptions JOIN feeds ON id = feed_id ORDER BY feed_id, key`,
		nil, onRow, append(row.columns(), &feedURL)...)
	return cmp.Or(doErr, readErr)
}
