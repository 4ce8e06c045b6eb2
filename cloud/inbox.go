package cloud

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"slices"
	"strings"
	"time"
)

// The limits of test inboxes.
const (
	InboxLife         = time.Hour
	InboxMessages     = 10
	inboxExcerpt      = 1500 // bytes
	maxInboxes        = 500
	maxInboxesForEach = 10 // network

	// inboxCallback is never called: no address guard, firewall or NAT may stand between the cloud and its own inbox.
	// The name can't resolve (RFC 6761), so nobody else can get consent for it.
	inboxCallback = "http://inbox.invalid/"
)

// An Inbox is a real subscription whose notifications the cloud keeps for its owner to look at.
type Inbox struct {
	ID string // unguessable
	Subscription
	Expires  time.Time
	Messages []Message // newest first
}

// A Message is a notification that an Inbox was sent.
type Message struct {
	At      time.Time
	Version int64
	Delay   time.Duration // since the change was found
	// For a fat protocol, the content's type, its size and its start.
	ContentType string
	Size        int
	Excerpt     string
}

// An InboxStore keeps inboxes, since any node may be the one that notifies them or is asked for them.
type InboxStore interface {
	// Inboxes counts those that are open: all, and a network's.
	Inboxes(ctx context.Context, network string) (all, own int, err error)
	// PutInbox adds an inbox, or replaces its messages.
	PutInbox(ctx context.Context, box Inbox, network string) error
	Inbox(ctx context.Context, id string) (box Inbox, found bool, err error)
	// CloseInboxes deletes and returns those that have expired.
	CloseInboxes(ctx context.Context, now time.Time) ([]Inbox, error)
}

// OpenInbox subscribes a new inbox to a feed, by REST or WebSub.
func (c *Cloud) OpenInbox(ctx context.Context, from Caller, topic string, p Protocol) (Inbox, error) {
	box, network := Inbox{ID: rand.Text(), Expires: c.Now().Add(InboxLife)}, from.Network().String()
	box.Subscription = Subscription{Topic: strings.ToValidUTF8(strings.TrimSpace(topic), "\uFFFD"), Callback: inboxCallback + box.ID, Protocol: p}
	switch all, own, err := c.store.Inboxes(ctx, network); {
	case err != nil:
		return Inbox{}, c.storeFailed(err)
	case own >= maxInboxesForEach && !from.Unlimited:
		return Inbox{}, Errorf(Limited, "this address has %d inboxes open, which is the limit unless the cloud's --unlimited includes it", own)
	case all >= maxInboxes:
		return Inbox{}, Errorf(Limited, "the cloud is at its limit of %d open inboxes; each closes after an hour", maxInboxes)
	}
	wishes := []wish{c.wishFor(ctx, "url", box.Subscription)}
	if c.awaitBaselines(ctx, wishes, time.Now().Add(consentLimit)); wishes[0].err != nil {
		return Inbox{}, wishes[0].err
	}
	if err := c.store.PutInbox(ctx, box, network); err != nil {
		return Inbox{}, c.storeFailed(err)
	}
	return box, cmp.Or(c.grant(ctx, from, wishes, box.Expires, Answer{}), wishes[0].err)
}

// Inbox returns an open inbox.
func (c *Cloud) Inbox(ctx context.Context, id string) (Inbox, error) {
	box, found, err := c.store.Inbox(ctx, id)
	if err != nil {
		return Inbox{}, c.storeFailed(err)
	} else if !found || !box.Expires.After(c.Now()) {
		return Inbox{}, Errorf(NotFound, "there is no such inbox; each closes after an hour")
	}
	return box, nil
}

var errInboxClosed = &Failure{Cause: CauseExpired, Status: statusGone, Detail: "it was a test inbox, which has closed"}

// receive is an inbox's Sender. A subscription is sent one notification at a time, so no two edit its messages.
func (c *Cloud) receive(ctx context.Context, n Notification, version int64, changed time.Time) error {
	start, size := n.Body[:min(len(n.Body), inboxExcerpt)], len(n.Body)
	if n.Spilled != nil {
		start, _ = io.ReadAll(io.LimitReader(n.Spilled.Reader(), inboxExcerpt)) // a fault only shortens the excerpt
		size = n.Spilled.Len()
	}
	m := Message{
		At: c.Now(), Version: version, Delay: max(0, c.Now().Sub(changed)), ContentType: clip(n.ContentType, maxName), Size: size,
		Excerpt: strings.ToValidUTF8(string(start), "\uFFFD"),
	}
	box, err := c.Inbox(ctx, strings.TrimPrefix(n.Callback, inboxCallback))
	if err == nil {
		box.Messages = slices.Concat([]Message{m}, box.Messages[:min(len(box.Messages), InboxMessages-1)])
		err = c.orStoreFailed(c.store.PutInbox(ctx, box, ""))
	}
	if err != nil && AsError(err).Code == NotFound {
		return errInboxClosed
	}
	return err
}

// closeInboxes ends the subscriptions of expired inboxes, which would otherwise be owed notifications for a day.
func (c *Cloud) closeInboxes(ctx context.Context) (time.Time, error) {
	closed, err := c.store.CloseInboxes(ctx, c.Now())
	for _, box := range closed {
		_ = c.unsubscribe(ctx, box.Subscription, Answer{}) // it logs a fault, and a sweep removes what is left
	}
	return time.Time{}, err
}
