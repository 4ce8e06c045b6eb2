package cloud

import (
	"context"
	"encoding/hex"
	"io"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"rsscloud/discovery/feed"
	"rsscloud/track"
)

// contents shares a feed's body among all who need it at the same time.
type contents struct {
	mu     sync.Mutex
	byFeed map[int64]*content
}

// A content is a feed's body at a version no older than floor. It stays in memory, or on the shelf, while it is
// pinned.
type content struct {
	cloud         *Cloud
	feedID, floor int64
	pins          int // under contents.mu

	loaded  chan struct{} // closed once the following are set
	body    Body
	buffer  *buffer
	shelved *Spilled // in place of the buffer and the body's Bytes
	err     error
	query   *track.Query // if it is a query's feed

	tag   func() string
	diffs diffs
}

// addContent makes a content with one pin the feed's newest. The caller holds contents.mu.
func (c *Cloud) addContent(feedID, floor int64) *content {
	ct := &content{cloud: c, feedID: feedID, floor: floor, pins: 1, loaded: make(chan struct{})}
	ct.tag = sync.OnceValue(func() string {
		sum := xxh3.Hash128(ct.body.Bytes).Bytes()
		if ct.shelved != nil {
			hash := xxh3.New()
			_, _ = io.Copy(hash, ct.shelved.Reader()) // what can't be read can't be served either
			sum = hash.Sum128().Bytes()
		}
		return hex.EncodeToString(sum[:])
	})
	c.contents.byFeed[feedID] = ct
	return ct
}

// share takes over the buffer of a body that was just stored, and returns it pinned.
func (c *Cloud) share(feedID int64, check *Check, b *buffer) *content {
	c.contents.mu.Lock()
	ct := c.addContent(feedID, check.Body.Version)
	c.contents.mu.Unlock()
	ct.body, ct.buffer = *check.Body, b
	if len(check.Entries) <= maxNewest {
		ct.diffs.newest = check.Entries
	}
	ct.err = c.lodge(ct)
	close(ct.loaded)
	return ct
}

// lodge puts a content's buffer where peers may take their time over it.
func (c *Cloud) lodge(ct *content) (err error) {
	if len(ct.body.Bytes) > 0 && c.memory.lend(ct.buffer) {
		return nil
	}
	if len(ct.body.Bytes) > 0 {
		ct.shelved, err = c.memory.shelf.put(ct.body.Bytes)
	}
	c.memory.release(ct.buffer)
	if ct.buffer, ct.body.Bytes = nil, nil; err != nil && AsError(err).Code != Busy {
		return c.storeFailed(err)
	}
	return err
}

// whole is the content as a payload.
func (ct *content) whole() payload { return payload{Body: ct.body, shelved: ct.shelved} }

// pin returns the feed's content at the given version or a later one, and starts loading it if need be.
func (c *Cloud) pin(feedID int64, url string, version int64) *content {
	c.contents.mu.Lock()
	defer c.contents.mu.Unlock()
	if ct := c.contents.byFeed[feedID]; ct != nil && ct.floor >= version {
		ct.pins++
		return ct
	}
	ct := c.addContent(feedID, version)
	ct.pins++ // the loader's
	loading := c.spawn(func() {
		ct.err = c.load(ct, url)
		close(ct.loaded)
		c.unpin(ct)
	})
	if !loading {
		ct.pins, ct.err = 1, errStopping
		close(ct.loaded)
	}
	return ct
}

// unpin ends one use of ct, which may be nil.
func (c *Cloud) unpin(ct *content) {
	if ct == nil {
		return
	}
	c.contents.mu.Lock()
	ct.pins--
	unused := ct.pins == 0
	if unused && c.contents.byFeed[ct.feedID] == ct {
		delete(c.contents.byFeed, ct.feedID)
	}
	c.contents.mu.Unlock()
	if unused {
		ct.body.Bytes, ct.diffs.doc = nil, nil
		c.memory.release(ct.buffer)
		if ct.shelved != nil {
			c.memory.shelf.drop(append(ct.diffs.shelved, ct.shelved)...)
		}
	}
}

// load reads the stored body. If there is none, because nobody wanted it at the time or the space was needed, a
// check fetches it.
func (c *Cloud) load(ct *content, url string) error {
	if loaded, err := c.loadHosted(ct, url); loaded {
		return err
	}
	if q, _ := c.queryAt(url); q != nil {
		c.loadTrack(ct, q)
		return nil
	}
	for tries := 0; ; tries++ {
		var err error
		ct.body, err = c.store.Body(c.life, ct.feedID, func(size int) (_ []byte, err error) {
			c.memory.release(ct.buffer)
			if ct.buffer, err = c.memory.reserve(c.life, size); err != nil {
				return nil, err
			}
			return ct.buffer.bytes, nil
		})
		switch {
		case err != nil:
			return c.storeFailed(err)
		case ct.body.Bytes != nil:
			return c.lodge(ct)
		case tries == 2:
			return &Error{Code: Busy, Message: "its origin is busy", RetryAfter: 5 * time.Second}
		}
		c.memory.release(ct.buffer)
		ct.buffer = nil
		r := c.check(url, request{fill: true})
		if <-r.done; r.err != nil {
			return r.err
		}
	}
}

func (ct *content) wait(ctx context.Context) error {
	select {
	case <-ct.loaded:
		return ct.err
	case <-ctx.Done():
		return &Error{Code: Busy, Message: "it was not ready in time"}
	}
}

// bodyFor returns what a fat subscriber that has a given version is sent.
func (c *Cloud) bodyFor(ctx context.Context, ct *content, url string, s Subscription, has int64) (payload, error) {
	if err := ct.wait(ctx); err != nil {
		return payload{}, err
	}
	if s.Protocol = ct.formatFor(s.Protocol); !s.Protocol.takesEntriesOf(ct.body.Kind) {
		return ct.whole(), nil
	}
	return c.diff(ct, url, s, has)
}

// A Copy is the cloud's copy of a feed.
type Copy struct {
	Body        []byte
	Spilled     *Spilled // if set, in place of Body
	ContentType string
	Tag         string // changes with Body
	Changed     time.Time
}

// Copy calls use with the present version of a wanted feed, which is valid until use returns.
func (c *Cloud) Copy(ctx context.Context, url string, use func(Copy)) error {
	f, err := c.copiedFeed(ctx, url)
	if err != nil {
		return err
	}
	if c.isTrack(f.URL) {
		return Errorf(NotFound, "that is a track query, which has no origin to spare; GET its own URL")
	}
	return c.withFeedContent(ctx, f, func(ct *content) error {
		use(Copy{Body: ct.body.Bytes, Spilled: ct.shelved, ContentType: ct.body.ContentType, Tag: ct.tag(), Changed: ct.body.At})
		return nil
	})
}

var errNotFeed = Errorf(NotFound, "that URL is no feed, and the cloud serves copies of feeds only")

// copiedFeed returns a feed whose content anyone who knows its URL may have.
func (c *Cloud) copiedFeed(ctx context.Context, url string) (Feed, error) {
	f, err := c.knownFeed(ctx, url)
	if err != nil {
		return f, err
	}
	if err := c.permits(f.URL); err != nil { // its host may have been blocked since
		return f, err
	}
	switch {
	case !f.Wanted:
		return f, Errorf(NotFound, "nobody subscribes to that feed, so the cloud keeps no copy")
	case len(f.Digest) > 0 && f.Kind == feed.None:
		return f, errNotFeed
	}
	// From now on the body is stored with each change, and the crowd that follows a notification costs no fetch.
	if until := c.Now().Add(c.cfg.Retention); f.BodyUntil.Before(until) {
		if err := c.store.KeepBody(ctx, f.ID, until.Add(grace)); err != nil {
			return f, c.storeFailed(err)
		}
	}
	return f, nil
}

// withFeedContent calls use with the present content, if that is a feed.
func (c *Cloud) withFeedContent(ctx context.Context, f Feed, use func(*content) error) error {
	ct := c.pin(f.ID, f.URL, f.Version)
	defer c.unpin(ct)
	if err := ct.wait(ctx); err != nil {
		return err
	}
	if ct.body.Kind == feed.None {
		return errNotFeed
	}
	return use(ct)
}
