package cloud

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A Claim is the token under which a node holds work. It lapses if the node loses touch with the store; the store
// then ignores what is written of that work, and gives it to another node. A cloud that is alone never loses its claim.
type Claim int64

// errClaimLost ends an attempt that has become another node's to make.
var errClaimLost = errors.New("the claim on it has lapsed")

// A ClusterStore lets identical nodes share one store.
type ClusterStore interface {
	// Node names this process among the nodes. It is empty if the store can have no others.
	Node() string
	// Holds reports whether a claim is still good. Once it is not, it never is again.
	Holds(Claim) bool
	// Notices returns what the other nodes have posted since the last call.
	Notices(ctx context.Context) ([]Notice, error)
	// Listen calls hear whenever a node has made work for the others, until ctx ends. Hints may be lost.
	Listen(ctx context.Context, hear func(Hint))
}

// A Hint says where to look now, and not within the next second.
type Hint string

// The hints.
const (
	HintEvent  Hint = "event"
	HintFanOut Hint = "fanout"
	HintNotice Hint = "notice"
)

// A Notice says that a node has changed something that the others keep in memory. The store posts it with the change.
type Notice struct {
	Kind NoticeKind
	Key  string
}

// NoticeKind is what a Notice is about.
type NoticeKind string

// The kinds of notice.
const (
	NoticeBlocks   NoticeKind = "blocks"
	NoticeList     NoticeKind = "list" // the key is its id
	NoticeLog      NoticeKind = "log"  // events were trimmed, or a feed was unlisted
	NoticeFirehose NoticeKind = "firehose"
)

// maxSharedKey is the longest URL that a cluster can look up, with room for what a key adds to it. PostgreSQL refuses
// an index entry of over 2,704 bytes.
const maxSharedKey = 2600

// fitting returns a canonical URL if the store can use it as a key. The error is a clause, as ParseURL's is.
func (c *Cloud) fitting(url string) (string, error) {
	if c.node != "" && len(url) > maxSharedKey {
		return "", fmt.Errorf("is longer than %d bytes when escaped, which is the limit on PostgreSQL", maxSharedKey)
	}
	return url, nil
}

// joinCluster has the cloud follow what the other nodes do.
func (c *Cloud) joinCluster() {
	if c.node = c.store.Node(); c.node == "" {
		return
	}
	c.unheeded = map[Notice]bool{}
	heeding := c.newLoop(func(ctx context.Context) (time.Time, error) {
		c.tail.reading.Lock()
		defer c.tail.reading.Unlock()
		return time.Time{}, c.heedNotices(ctx)
	})
	c.running.Go(func() {
		c.store.Listen(c.claiming, func(h Hint) {
			switch h {
			case HintEvent:
				c.tail.appended()
			case HintFanOut:
				c.fanOuts.wake()
			case HintNotice:
				heeding.wake()
			}
		})
	})
}

// heedNotices brings what is in memory up to date with the other nodes. The caller holds tail.reading, so that no
// event is judged by a list that was edited before it.
func (c *Cloud) heedNotices(ctx context.Context) error {
	if c.node == "" {
		return nil
	}
	posted, err := c.store.Notices(ctx)
	for _, n := range posted {
		c.unheeded[n] = true
	}
	for n := range c.unheeded {
		if err == nil {
			if err = c.heed(ctx, n); err == nil {
				delete(c.unheeded, n)
			}
		}
	}
	return err
}

func (c *Cloud) heed(ctx context.Context, n Notice) error {
	switch n.Kind {
	case NoticeBlocks:
		return c.rereadBlocks(ctx)
	case NoticeList:
		return c.rereadList(ctx, n.Key)
	case NoticeLog:
		c.tail.dropRecent()
	case NoticeFirehose:
		return c.raiseFirehoseEntries(ctx, time.Time{})
	}
	return nil
}
