package cloud

import (
	"context"
	"crypto/rand"
	"net/netip"
	"slices"
	"strings"
	"sync"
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

// An Inbox is a real subscription whose notifications the cloud keeps, in memory, for its owner to look at.
type Inbox struct {
	ID string // unguessable
	Subscription
	Expires  time.Time
	Messages []Message // newest first

	network netip.Prefix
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

type inboxes struct {
	mu   sync.Mutex
	byID map[string]*Inbox
}

// OpenInbox subscribes a new inbox to a feed, by REST or WebSub.
func (c *Cloud) OpenInbox(ctx context.Context, from Caller, topic string, p Protocol) (Inbox, error) {
	box := Inbox{ID: rand.Text(), Expires: c.Now().Add(InboxLife), network: from.Network()}
	box.Subscription = Subscription{Topic: strings.Clone(strings.TrimSpace(topic)), Callback: inboxCallback + box.ID, Protocol: p}
	if err := c.inboxes.add(box, from); err != nil {
		return Inbox{}, err
	}
	wishes := []wish{c.wishFor(ctx, "url", box.Subscription)}
	c.awaitBaselines(ctx, wishes, time.Now().Add(consentLimit))
	err := c.grant(ctx, from, wishes, box.Expires, Answer{})
	if err == nil {
		err = wishes[0].err
	}
	if err != nil {
		c.inboxes.remove(func(b *Inbox) bool { return b.ID == box.ID })
		return Inbox{}, err
	}
	return box, nil
}

// Inbox returns an open inbox.
func (c *Cloud) Inbox(id string) (Inbox, error) {
	c.inboxes.mu.Lock()
	defer c.inboxes.mu.Unlock()
	if box := c.inboxes.byID[id]; box != nil && box.Expires.After(c.Now()) {
		return *box, nil
	}
	return Inbox{}, Errorf(NotFound, "there is no such inbox; each closes after an hour, or when the cloud restarts")
}

func (in *inboxes) add(box Inbox, from Caller) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	own := 0
	for _, other := range in.byID {
		if other.network == box.network {
			own++
		}
	}
	if own >= maxInboxesForEach && !from.Unlimited {
		return Errorf(Limited, "this address has %d inboxes open, which is the limit unless the cloud's --unlimited includes it", own)
	} else if len(in.byID) >= maxInboxes {
		return Errorf(Limited, "the cloud is at its limit of %d open inboxes; each closes after an hour", maxInboxes)
	}
	in.byID[box.ID] = &box
	return nil
}

func (in *inboxes) remove(ended func(*Inbox) bool) (removed []*Inbox) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for id, box := range in.byID {
		if ended(box) {
			delete(in.byID, id)
			removed = append(removed, box)
		}
	}
	return removed
}

// errInboxClosed ends the subscription of an inbox that a restart has lost.
var errInboxClosed = &Failure{Cause: CauseExpired, Status: statusGone, Detail: "it was a test inbox, which has closed"}

// receive is an inbox's Sender.
func (c *Cloud) receive(n Notification, version int64, changed time.Time) error {
	m := Message{
		At: c.Now(), Version: version, Delay: max(0, c.Now().Sub(changed)), ContentType: clip(n.ContentType, maxName), Size: len(n.Body),
		Excerpt: strings.ToValidUTF8(string(n.Body[:min(len(n.Body), inboxExcerpt)]), "\uFFFD"),
	}
	c.inboxes.mu.Lock()
	defer c.inboxes.mu.Unlock()
	box := c.inboxes.byID[strings.TrimPrefix(n.Callback, inboxCallback)]
	if box == nil {
		return errInboxClosed
	}
	box.Messages = slices.Concat([]Message{m}, box.Messages[:min(len(box.Messages), InboxMessages-1)])
	return nil
}

// closeInboxes ends the subscriptions of expired inboxes, which would otherwise be owed notifications for a day.
func (c *Cloud) closeInboxes(ctx context.Context) (time.Time, error) {
	now := c.Now()
	for _, box := range c.inboxes.remove(func(b *Inbox) bool { return !b.Expires.After(now) }) {
		_ = c.unsubscribe(ctx, box.Subscription, Answer{}) // it logs a fault, and a sweep removes what is left
	}
	return time.Time{}, nil
}
