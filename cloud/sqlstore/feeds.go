package sqlstore

import (
	"context"
	"fmt"
	"time"

	"rsscloud/cloud"
)

// Feed returns the feed at a canonical URL.
func (s *Store) Feed(_ context.Context, url string) (cloud.Feed, error) {
	f := cloud.Feed{URL: url}
	var wanted, listed, kind int64
	_, err := s.read.row(`SELECT id, version, subscribers + named_until, wanted_by, listed, listing_at, body_until, entries_until,
		kind, as_of, alias_sum, advert_sum, digest, entry_digests, pushed FROM feeds WHERE url = ?`, args{url},
		&f.ID, &f.Version, &wanted, &f.WantedBy, &listed, when(&f.ListingTime), when(&f.BodyUntil), when(&f.EntriesUntil),
		&kind, when(&f.AsOf), &f.AliasSum, &f.AdvertSum, &f.Digest, &f.EntryDigests, &f.Pushed)
	f.Wanted, f.Listed, f.Withheld, f.Kind = wanted > 0, listed > 0, listed < 0, feedKind(kind)
	return f, err
}

// Aliases returns the wanted feeds that an alias reaches.
func (s *Store) Aliases(_ context.Context, a cloud.Alias, except string, limit int) ([]string, error) {
	var url string
	return collect(s.read, &url, `SELECT url FROM aliases JOIN feeds ON id = feed_id
		WHERE alias = ? AND (subscribers > 0 OR named_until > 0) AND url <> ? ORDER BY subscribers DESC, id LIMIT ?`, args{int64(a), except, limit}, &url)
}

// RecordCheck saves a check together with its event and fan-out, so a crash cannot keep one and lose another.
func (s *Store) RecordCheck(_ context.Context, c *cloud.Check) (fanOut *cloud.FanOut, err error) {
	parts, err := s.writeLaterPieces(c)
	if err != nil {
		return nil, fmt.Errorf("save content: %w", err)
	}
	upload, err := s.stageUpload(c.Upload)
	defer func() { s.clearUp(upload, err == nil) }()
	if err != nil {
		return nil, fmt.Errorf("save upload: %w", err)
	}
	var id int64
	err = s.writeRows([]string{c.Feed.URL}, func(tx *session) (err error) {
		if id, err = saveFeed(tx, c); err != nil {
			return fmt.Errorf("save feed: %w", err)
		}
		if err := upload.complete(tx, id, c.Feed.URL); err != nil {
			return fmt.Errorf("save upload: %w", err)
		}
		if err := savePushed(tx, id, c); err != nil {
			return fmt.Errorf("save pushed entries: %w", err)
		}
		if fanOut = nil; c.Record.Outcome == cloud.Changed {
			if fanOut, err = announce(tx, id, c); err != nil {
				return fmt.Errorf("announce change: %w", err)
			}
		}
		for _, p := range parts {
			if err := p.complete(tx, id); err != nil {
				return fmt.Errorf("save content: %w", err)
			}
		}
		if c.Weblog != nil {
			if err := saveWeblog(tx, id, c); err != nil {
				return fmt.Errorf("save weblog: %w", err)
			}
		}
		if err := saveCheckTasks(tx, c); err != nil {
			return fmt.Errorf("save tasks: %w", err)
		}
		return addRecord(tx, id, c.Record)
	})
	if err != nil {
		return nil, err
	}
	if c.Body != nil && len(c.Body.Bytes) > pieceSize {
		s.dropOldBodies(id, c.Body.Version)
	}
	return fanOut, nil
}

// feedID returns the id of the feed at url, adding the feed if need be.
func feedID(tx *session, url string, now time.Time) (id int64, err error) {
	_, err = tx.row(`INSERT INTO feeds (url, touched_at) VALUES (?, ?)
		ON CONFLICT (url) DO UPDATE SET touched_at = excluded.touched_at RETURNING id`, args{url, ms(now)}, &id)
	return id, err
}

func saveFeed(tx *session, c *cloud.Check) (id int64, err error) {
	now := c.Record.At
	if id = c.Feed.ID; id == 0 || c.Snapshot == nil {
		if id, err = feedID(tx, c.Feed.URL, now); err != nil || c.Snapshot == nil {
			return id, err
		}
	}
	const update = `UPDATE feeds SET version = ?3, touched_at = ?4,
		changed_at = CASE WHEN ?3 > ?2 THEN ?4 ELSE changed_at END,
		listing_at = CASE WHEN ?5 > 0 THEN ?5 ELSE listing_at END,
		kind = ?6, as_of = ?7, alias_sum = ?8, title = ?9, digest = ?10, entry_digests = ?11, advert_sum = ?12,
		announced = CASE WHEN ?13 > 0 AND (?3 > ?2 OR changed_at > ?13) THEN ?3 ELSE announced END
		WHERE id = ?1 AND version = ?2`
	query := update
	if c.Record.Outcome == cloud.Baseline {
		// A baseline raises no version. Had another node's come first, this one could hide a change since then.
		query = update + ` AND coalesce(length(digest), 0) = 0`
	}
	changed, err := tx.change(query,
		id, c.Feed.Version, c.Record.Version, ms(now), ms(c.ListingTime),
		int64(c.Snapshot.Kind), ms(c.Snapshot.AsOf), c.Snapshot.AliasSum, c.Title, c.Snapshot.Digest, c.Snapshot.EntryDigests, c.Snapshot.AdvertSum,
		ms(c.Announces))
	if err != nil {
		return 0, err
	} else if changed == 0 {
		return 0, cloud.ErrOvertaken
	}
	if c.Snapshot.AdvertSum != c.Feed.AdvertSum && (c.Feed.AdvertSum != 0 || len(c.Upstreams) > 0) {
		if err := saveUpstreams(tx, id, c.Upstreams); err != nil {
			return 0, err
		}
	}
	if c.Aliases == nil {
		return id, nil
	}
	if err := tx.exec(`DELETE FROM aliases WHERE feed_id = ?`, id); err != nil {
		return 0, err
	}
	return id, addAliases(tx, id, c.Aliases...)
}

// savePushed writes only for a feed that gets fat pings.
func savePushed(tx *session, feedID int64, c *cloud.Check) error {
	if c.DropBody {
		// Without its first piece a body is missing. The rest go with the next version.
		if err := tx.exec(`DELETE FROM contents WHERE feed_id = ? AND part = 0 AND piece = 0`, feedID); err != nil {
			return err
		}
	}
	if c.Snapshot == nil || len(c.Snapshot.Pushed)+len(c.Feed.Pushed) == 0 {
		return nil
	}
	return tx.exec(`UPDATE feeds SET pushed = ? WHERE id = ?`, c.Snapshot.Pushed, feedID)
}

func addAliases(tx *session, feedID int64, aliases ...cloud.Alias) error {
	for _, a := range aliases {
		if err := tx.exec(`INSERT INTO aliases (alias, feed_id) VALUES (?, ?) ON CONFLICT DO NOTHING`, int64(a), feedID); err != nil {
			return err
		}
	}
	return nil
}

// announce appends a change to the event log, and starts its fan-out unless one is running or nobody subscribes.
func announce(tx *session, id int64, c *cloud.Check) (*cloud.FanOut, error) {
	// The feed may have been listed since its check read it.
	if err := tx.exec(`INSERT INTO events (feed_id, version, at, listed) VALUES (?1, ?2, ?3, (SELECT listed FROM feeds WHERE id = ?1))`,
		id, c.Record.Version, ms(c.Record.At)); err != nil {
		return nil, err
	}
	return startFanOut(tx, cloud.FanOut{FeedID: id, FeedURL: c.Feed.URL, From: c.Feed.Version, To: c.Record.Version, Started: c.Record.At})
}

func saveCheckTasks(tx *session, c *cloud.Check) error {
	if c.DropRecheck != "" {
		if err := dropTask(tx, cloud.TaskRecheck, c.DropRecheck); err != nil {
			return err
		}
	}
	for _, t := range c.Put {
		if err := putTask(tx, t); err != nil {
			return err
		}
	}
	return nil
}
