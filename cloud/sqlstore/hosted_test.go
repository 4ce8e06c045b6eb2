package sqlstore_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"rsscloud/cloud"
)

// upload commits several pieces of random bytes as the version after f's, and returns those bytes.
func (s *store) upload(f cloud.Feed, seed byte) ([]byte, error) {
	content := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	_, err := s.RecordCheck(s.t.Context(), &cloud.Check{
		Feed: f, Snapshot: &cloud.Snapshot{}, Record: cloud.Record{At: s.now, Outcome: cloud.Changed, Version: f.Version + 1},
		Upload: &cloud.Upload{HostedFeed: cloud.HostedFeed{Name: "a", At: s.now}, Bytes: content},
	})
	return content, err
}

func TestOvertakenUploadLeavesTheWinnersBytes(t *testing.T) {
	s := newStore(t)
	_, err := s.upload(s.feed(), 0)
	s.must(err)
	read := s.feed()
	replaced, err := s.Hosted(t.Context(), "a")
	s.must(err)
	won, err := s.upload(read, 1)
	s.must(err)
	if _, err := s.upload(read, 2); !errors.Is(err, cloud.ErrOvertaken) {
		t.Fatalf("the second upload of one version: %v", err)
	}
	if _, err := s.HostedBytes(t.Context(), replaced); !errors.Is(err, cloud.ErrOvertaken) {
		t.Errorf("reading a replaced upload: %v", err)
	}
	later := s.now.Add(1000 * time.Hour)
	_, err = s.Sweep(t.Context(), cloud.Retention{Now: later, History: later, Contents: later, Entries: later, MaxBytes: 1})
	s.must(err)
	h, err := s.Hosted(t.Context(), "a")
	s.must(err)
	got, err := s.HostedBytes(t.Context(), h)
	if err != nil || !bytes.Equal(got, won) || h.Version != 2 {
		t.Errorf("version %d has other bytes than the winner's: %v", h.Version, err)
	}
}
