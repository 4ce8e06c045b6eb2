package sqlstore

import (
	"context"
	"fmt"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery/memory"
)

// RecordCheck saves a check in the same commit as its event and its fan-out, so that a crash cannot keep one of them and
// lose another. Large contents are written beforehand, and nothing refers to them until that commit.
func (s *Store) RecordCheck(_ context.Context, c *cloud.Check) (*cloud.FanOut, error) {
	contents, err := s.stageContents(c)
	if err != nil {
		return nil, fmt.Errorf("save content: %w", err)
	}
	upload, err := s.stageUpload(c.Upload)
	if err != nil {
		return nil, fmt.Errorf("save upload: %w", err)
	}

	commit := &checkCommit{check: c, contents: contents, memory: compressMemory(c.Memory), upload: upload}
	err = s.writeShared([]string{c.Feed.URL}, commit.save)
	s.dropUnusedUpload(upload, err == nil)
	if err != nil {
		return nil, err
	}
	if c.Body != nil && len(c.Body.Bytes) > pieceSize {
		s.dropOldBodies(commit.feedID, c.Body.Version)
	}
	return commit.fanOut, nil
}

// A checkCommit is the write that saves one check.
type checkCommit struct {
	check    *cloud.Check
	contents []content
	memory   memory.Changes // compressed
	upload   *stagedUpload  // nil unless the check is of an upload

	// These are set by save.
	feedID int64
	fanOut *cloud.FanOut
}

func (commit *checkCommit) save(tx *session) error {
	c := commit.check
	id, err := saveFeed(tx, c)
	if err != nil {
		return fmt.Errorf("save feed: %w", err)
	}
	commit.feedID = id
	if commit.upload != nil {
		if err := commit.upload.complete(tx, id, c.Feed.URL); err != nil {
			return fmt.Errorf("save upload: %w", err)
		}
	}
	if err := saveFatPing(tx, id, c); err != nil {
		return fmt.Errorf("save pushed entries: %w", err)
	}
	if err := saveMemory(tx, id, commit.memory); err != nil {
		return fmt.Errorf("save memory: %w", err)
	}
	if c.Record.Outcome == cloud.Changed {
		var news []cloud.News
		for _, batch := range c.Entries {
			news = append(news, batch.News)
		}
		change := cloud.FanOut{FeedID: id, FeedURL: c.Feed.URL, From: c.Feed.Version, To: c.Record.Version, Started: c.Record.At}
		commit.fanOut, err = announceChange(tx, change, news...)
		if err != nil {
			return fmt.Errorf("announce change: %w", err)
		}
	}
	for i := range commit.contents {
		if err := commit.contents[i].complete(tx, id); err != nil {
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
}

// saveFeed saves what a check found out about its feed, and returns the feed's id.
func saveFeed(tx *session, c *cloud.Check) (id int64, err error) {
	id = c.Feed.ID
	if id == 0 || c.Snapshot == nil {
		id, err = touchFeed(tx, c.Feed.URL, c.Record.At)
		if err != nil {
			return 0, err
		}
	}
	if c.ChangesRemarks() {
		err := tx.exec(`UPDATE feeds SET warnings = ?, cut_since = ? WHERE id = ?`, strings.Join(c.Warnings, "\n"), millis(c.CutSince), id)
		if err != nil {
			return 0, err
		}
	}
	if c.Snapshot == nil {
		return id, nil
	}
	if !c.KeepEntriesUntil.IsZero() {
		if err := keepContents(tx, id, time.Time{}, c.KeepEntriesUntil); err != nil {
			return 0, err
		}
	}
	if err := saveSnapshot(tx, id, c); err != nil {
		return 0, err
	}
	if upstreamsChanged(c) {
		if err := saveUpstreams(tx, id, c.Upstreams); err != nil {
			return 0, err
		}
	}
	if c.Aliases != nil {
		if err := replaceAliases(tx, id, c.Aliases); err != nil {
			return 0, err
		}
	}
	return id, nil
}

// saveSnapshot replaces the feed's snapshot. It returns cloud.ErrOvertaken if another check has saved one since this
// check read the feed.
func saveSnapshot(tx *session, feedID int64, c *cloud.Check) error {
	const update = `UPDATE feeds SET version = ?3, touched_at = ?4,
		changed_at = CASE WHEN ?3 > ?2 THEN ?4 ELSE changed_at END,
		listing_at = CASE WHEN ?5 > 0 THEN ?5 ELSE listing_at END,
		kind = ?6, as_of = ?7, alias_sum = ?8, title = ?9, digest = ?10, entry_digests = ?11, advert_sum = ?12,
		announced = CASE WHEN ?13 > 0 AND (?3 > ?2 OR changed_at > ?13) THEN ?3 ELSE announced END,
		remembered = ?14, final_url = ?15,
		active_at = CASE WHEN ?16 = 1 THEN 0 WHEN ?3 = ?2 OR active_at > 0 THEN active_at WHEN changed_at > as_of THEN changed_at ELSE as_of END
		WHERE id = ?1 AND version = ?2`
	query := update
	if c.Record.Outcome == cloud.Baseline {
		// A baseline does not raise the version. If it replaced another node's earlier baseline, it could hide a change
		// that happened between the two.
		query = update + ` AND ` + lacksBaseline
	}
	snapshot := c.Snapshot
	updated, err := tx.execCount(query,
		feedID, c.Feed.Version, c.Record.Version, millis(c.Record.At), millis(c.ListingTime),
		int64(snapshot.Kind), millis(snapshot.AsOf), snapshot.AliasSum, c.Title, snapshot.Digest, snapshot.EntryDigests, snapshot.AdvertSum,
		millis(c.Announces), snapshot.Remembered, snapshot.FinalURL, c.Active)
	if err != nil {
		return err
	}
	if updated == 0 {
		return cloud.ErrOvertaken
	}
	return nil
}

// upstreamsChanged reports whether a check with a snapshot has upstreams to save. The first check of a feed that
// advertises none has nothing to save.
func upstreamsChanged(c *cloud.Check) bool {
	if c.Snapshot.AdvertSum == c.Feed.AdvertSum {
		return false
	}
	return c.Feed.AdvertSum != 0 || len(c.Upstreams) > 0
}

// saveFatPing saves the state of a feed that gets fat pings. It writes nothing for any other feed.
func saveFatPing(tx *session, feedID int64, c *cloud.Check) error {
	if c.DropBody {
		// A body without its first piece counts as missing. The other pieces are deleted with the next version.
		if err := tx.exec(`DELETE FROM contents WHERE feed_id = ? AND `+isBody+` AND piece = 0`, feedID); err != nil {
			return err
		}
	}
	if c.Snapshot == nil || len(c.Snapshot.Pushed)+len(c.Feed.Pushed) == 0 {
		return nil
	}
	return tx.exec(`UPDATE feeds SET pushed = ? WHERE id = ?`, c.Snapshot.Pushed, feedID)
}

// announceChange appends an event to the log for each version of a change, and starts the fan-out f for it as startFanOut
// does. news is empty, or has an element for each version.
func announceChange(tx *session, f cloud.FanOut, news ...cloud.News) (*cloud.FanOut, error) {
	if len(news) == 0 {
		news = []cloud.News{cloud.NewsUnknown}
	}
	for i, n := range news {
		version := f.From + 1 + int64(i)
		// The listing is read here because the feed may have been listed since the check read it.
		err := tx.exec(`INSERT INTO events (feed_id, version, at, listed, news, continues)
			VALUES (?1, ?2, ?3, (SELECT listed FROM feeds WHERE id = ?1), ?4, ?5)`,
			f.FeedID, version, millis(f.Started), int64(n), version < f.To)
		if err != nil {
			return nil, err
		}
		f.News = max(f.News, n)
	}
	return startFanOut(tx, f)
}

func saveCheckTasks(tx *session, c *cloud.Check) error {
	if c.DropRecheck != "" {
		if err := dropTask(tx, cloud.TaskRecheck, c.DropRecheck); err != nil {
			return err
		}
	}
	for _, t := range c.PutTasks {
		if err := putTask(tx, t); err != nil {
			return err
		}
	}
	return nil
}
