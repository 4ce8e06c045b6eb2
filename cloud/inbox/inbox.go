// Package inbox keeps test inboxes: real subscriptions whose notifications the cloud stores for their owners to look at.
package inbox

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/work"
)

const (
	// Life is how long an inbox stays open.
	Life = time.Hour
	// Messages is how many notifications it keeps.
	Messages      = 10
	maxInboxes    = 500
	maxForNetwork = 10
)

// Store keeps inboxes, because in a cluster any node may be the one that notifies them or is asked for them.
type Store interface {
	// Inboxes counts those that are open: all, and a network's own.
	Inboxes(ctx context.Context, network string) (all, own int, err error)
	// PutInbox adds an inbox, or replaces its messages.
	PutInbox(ctx context.Context, box cloud.Inbox, network string) error
	Inbox(ctx context.Context, id string) (box cloud.Inbox, found bool, err error)
	// CloseInboxes deletes and returns those that have expired.
	CloseInboxes(ctx context.Context, now time.Time) ([]cloud.Inbox, error)
}

// Subscriptions grants and ends the inboxes' subscriptions.
type Subscriptions interface {
	SubscribeTrusted(ctx context.Context, from cloud.Caller, sub cloud.Subscription, expires time.Time, beforeGrant func() error) error
	Cancel(ctx context.Context, sub cloud.Subscription) error
}

// A Service opens and closes inboxes.
type Service struct {
	runner        *work.Runner
	store         Store
	subscriptions Subscriptions
}

// New returns a Service. The senders of the inboxes' protocols must be wrapped by WrapSender.
func New(runner *work.Runner, store Store, subscriptions Subscriptions) *Service {
	s := &Service{runner, store, subscriptions}
	runner.NewLoop(s.closeExpired)
	return s
}

// Open subscribes a new inbox to a feed.
func (s *Service) Open(ctx context.Context, from cloud.Caller, topic string, p cloud.Protocol) (cloud.Inbox, error) {
	network := from.Network().String()
	all, own, err := s.store.Inboxes(ctx, network)
	switch {
	case err != nil:
		return cloud.Inbox{}, s.runner.StoreError(err)
	case own >= maxForNetwork && !from.Unlimited:
		return cloud.Inbox{}, cloud.Errorf(cloud.Limited, "this address has %d inboxes open, which is the limit unless the cloud's --unlimited includes it", own)
	case all >= maxInboxes:
		return cloud.Inbox{}, cloud.Errorf(cloud.Limited, "the cloud is at its limit of %d open inboxes; each closes after an hour", maxInboxes)
	}
	box := cloud.Inbox{ID: rand.Text(), Expires: s.runner.Now().Add(Life)}
	topic = strings.ToValidUTF8(strings.TrimSpace(topic), "\uFFFD")
	box.Subscription = cloud.Subscription{Topic: topic, Callback: cloud.InboxCallback + box.ID, Protocol: p}
	storeInbox := func() error { return s.runner.StoreError(s.store.PutInbox(ctx, box, network)) }
	if err := s.subscriptions.SubscribeTrusted(ctx, from, box.Subscription, box.Expires, storeInbox); err != nil {
		return cloud.Inbox{}, err
	}
	return box, nil
}

// Get returns an open inbox.
func (s *Service) Get(ctx context.Context, id string) (cloud.Inbox, error) {
	return read(ctx, s.runner, s.store, id)
}

func read(ctx context.Context, runner *work.Runner, store Store, id string) (cloud.Inbox, error) {
	box, found, err := store.Inbox(ctx, id)
	if err != nil {
		return cloud.Inbox{}, runner.StoreError(err)
	}
	if !found || !box.Expires.After(runner.Now()) {
		return cloud.Inbox{}, cloud.Errorf(cloud.NotFound, "there is no such inbox; each closes after an hour")
	}
	return box, nil
}

// closeExpired ends the subscriptions of expired inboxes, which would otherwise be owed notifications for a day.
func (s *Service) closeExpired(ctx context.Context) (time.Time, error) {
	closed, err := s.store.CloseInboxes(ctx, s.runner.Now())
	for _, box := range closed {
		_ = s.subscriptions.Cancel(ctx, box.Subscription) // a fault is logged, and a sweep removes what is left
	}
	return time.Time{}, err
}
