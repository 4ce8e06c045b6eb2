package admin

import (
	"context"
	"time"

	"rsscloud/cloud"
)

const (
	// probeLife is how long one probe of the store is the answer, so that a flood of questions is not a flood of commits.
	probeLife     = time.Second
	probePatience = 3 * time.Second
)

// Healthy returns nil if the store has committed a write within the last second.
func (s *Service) Healthy(ctx context.Context) error {
	_, fresh, err := s.probe.Get(ctx, probePatience)
	if !fresh {
		return cloud.Errorf(cloud.Busy, "the cloud's store did not commit a write within %s", probePatience)
	}
	return err
}

func (s *Service) probeStore() (struct{}, time.Duration, error) {
	err := s.store.Probe(s.runner.Context())
	if err != nil {
		s.runner.LogStoreError(err)
		err = cloud.Errorf(cloud.Busy, "the cloud's store can't be written; its log says why")
	}
	return struct{}{}, probeLife, err
}
