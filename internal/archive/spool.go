package archive

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"time"

	"rsscloud/cloud"
)

// batchSize makes a transaction long enough to be worth its sync, and short enough for a running server to wait for.
const batchSize = 2000

// A Spool holds subscriptions on disk until all of their file has been read, so that a damaged one changes nothing.
type Spool struct {
	Count   int            // of those that it holds
	Skipped map[string]int // the others, by the reason

	now     time.Time
	file    io.ReadWriteSeeker
	encoder *gob.Encoder
	batch   []cloud.Import
}

// NewSpool returns a Spool in an empty file, which takes the subscriptions that are valid and alive at a time.
func NewSpool(file io.ReadWriteSeeker, now time.Time) *Spool {
	return &Spool{Skipped: map[string]int{}, now: now, file: file, encoder: gob.NewEncoder(file)}
}

// Add holds a subscription, or counts why not.
func (s *Spool) Add(sub cloud.Subscription, expires time.Time) error {
	in, err := cloud.NewImport(sub, expires.UTC(), s.now)
	if err != nil {
		s.Skipped[err.Error()]++
		return nil
	}
	s.Count++
	if s.batch = append(s.batch, in); len(s.batch) < batchSize {
		return nil
	}
	defer func() { s.batch = s.batch[:0] }()
	return s.encoder.Encode(s.batch)
}

// Drain passes on all that was added, in batches.
func (s *Spool) Drain(take func([]cloud.Import) error) error {
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	for decoder := gob.NewDecoder(bufio.NewReader(s.file)); ; {
		var batch []cloud.Import // a new one, since gob leaves the fields that are zero as it finds them
		if err := decoder.Decode(&batch); errors.Is(err, io.EOF) {
			return take(s.batch)
		} else if err != nil {
			return err
		}
		if err := take(batch); err != nil {
			return err
		}
	}
}
