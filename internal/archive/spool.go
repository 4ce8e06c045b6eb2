package archive

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"time"

	"rsscloud/cloud"
)

// batchSize is the number of subscriptions that are imported in one transaction. That is long enough to be worth its sync,
// and short enough for a running server to wait for.
const batchSize = 2000

// A Spool holds subscriptions on disk until their whole file has been read, so that a damaged file changes nothing.
type Spool struct {
	Count   int            // the subscriptions that it holds
	Skipped map[string]int // the subscriptions that it refused, by reason

	now     time.Time
	file    io.ReadWriteSeeker
	encoder *gob.Encoder
	batch   []cloud.Import // not yet written to the file
}

// NewSpool returns a Spool that uses an empty file. It accepts the subscriptions that are valid and have not expired by now.
func NewSpool(file io.ReadWriteSeeker, now time.Time) *Spool {
	return &Spool{Skipped: map[string]int{}, now: now, file: file, encoder: gob.NewEncoder(file)}
}

// Add adds a subscription, or counts it in Skipped.
func (s *Spool) Add(sub cloud.Subscription, expires time.Time) error {
	in, err := cloud.NewImport(sub, expires.UTC(), s.now)
	if err != nil {
		s.Skipped[err.Error()]++
		return nil
	}
	s.Count++
	s.batch = append(s.batch, in)
	if len(s.batch) < batchSize {
		return nil
	}
	err = s.encoder.Encode(s.batch)
	s.batch = s.batch[:0]
	return err
}

// Drain calls take with everything that was added, in batches.
func (s *Spool) Drain(take func([]cloud.Import) error) error {
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	decoder := gob.NewDecoder(bufio.NewReader(s.file))
	for {
		// The slice cannot be reused, because gob does not overwrite a field whose new value is zero.
		var batch []cloud.Import
		err := decoder.Decode(&batch)
		if errors.Is(err, io.EOF) {
			return take(s.batch)
		}
		if err != nil {
			return err
		}
		if err := take(batch); err != nil {
			return err
		}
	}
}
