package cloud

import (
	"context"
	"encoding/hex"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"rsscloud/discovery/feed"
)

const (
	// RecordUpload is the record of a hosted feed's upload.
	RecordUpload RecordKind = "upload"

	maxContentType = 256
	servedBytes    = 32 << 20 // of memory for hosted feeds that are ready to send
	hostedPage     = 100
)

var hostedNames = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// A HostedFeed is a feed whose only copy is in the store.
type HostedFeed struct {
	Name        string
	Upload      string // the store's name for its present bytes
	Size        int
	ContentType string // as uploaded
	By          string // the name of the token
	At          time.Time
	// URL is where it was at its last upload, and Version is that of the feed there.
	URL     string
	Version int64
}

// An Upload replaces a hosted feed in the commit of a Check.
type Upload struct {
	HostedFeed
	Bytes []byte // as the publisher sent them
}

// A HostingStore keeps hosted feeds and branded hubs. No sweep drops any.
type HostingStore interface {
	HubStore

	// Hosted returns a hosted feed, which has no Name if there is none.
	Hosted(ctx context.Context, name string) (HostedFeed, error)
	// HostedFeeds returns up to limit of them, in the order of their names, from the first after a name.
	HostedFeeds(ctx context.Context, after string, limit int) ([]HostedFeed, error)
	// HostedBytes returns ErrOvertaken if the feed has been replaced or deleted since it was read.
	HostedBytes(ctx context.Context, h HostedFeed) ([]byte, error)
	// DeleteHosted deletes a hosted feed, and unlists it.
	DeleteHosted(ctx context.Context, name string) (found bool, err error)
}

// A Publisher is who asks to change a hosted feed.
type Publisher struct {
	Caller Caller
	Secret string // of a token
}

// HostedURL is where the feed of a name is served.
func (c *Cloud) HostedURL(name string) string { return c.own.hosted + name }

// MayHost returns whoever has the secret, if that may change the hosted feed of a name.
func (c *Cloud) MayHost(ctx context.Context, secret, name string, from netip.Addr) (Operator, error) {
	t, found, err := c.Token(ctx, strings.TrimSpace(secret))
	switch {
	case err != nil:
	case !found:
		err = Errorf(Unauthorized, "the token is missing, wrong or revoked; the cloud's operator makes one with `rsscloud token add --scope host`")
	case !hostedNames.MatchString(name):
		err = Errorf(Invalid, "a hosted feed's name is up to 128 ASCII letters, digits and the marks . _ -, and starts with a letter or a digit")
	case !t.Scope.Allows(ScopeHost):
		err = Errorf(Forbidden, "the token %s has the scope %s, and this needs %s", t.Name, t.Scope, ScopeHost)
	case t.Scope == ScopeHost && !t.Names.Cover(name):
		err = Errorf(Forbidden, "the token %s may host only %s", t.Name, t.Names)
	}
	return Operator{Token: t, Addr: from}, err
}

// Host makes bytes the hosted feed of a name. They are on disk when it returns, in one commit with the notifications
// that they cause.
func (c *Cloud) Host(ctx context.Context, p Publisher, name, contentType string, bytes []byte) (created bool, err error) {
	by, err := c.MayHost(ctx, p.Secret, name, p.Caller.Addr)
	if err != nil {
		return false, err
	}
	contentType = clip(contentType, maxContentType)
	doc, err := scanSupplied(bytes, contentType)
	if err != nil {
		return false, Errorf(Invalid, "the feed is refused, and nothing has changed: %v", err)
	}
	before, err := c.store.Hosted(ctx, name)
	if err != nil {
		return false, c.storeFailed(err)
	}
	url, served := c.HostedURL(name), c.advertise(name, doc)
	outcome, err := c.checkSupplied(url, supply{
		kind:    RecordUpload,
		content: func(Feed) (Body, error) { return served, nil },
		amend: func(check *Check) {
			check.Upload = &Upload{HostedFeed{Name: name, ContentType: contentType, By: by.Name, At: check.Record.At}, bytes}
		},
	})
	if err != nil {
		return false, err
	}
	return before.Name == "", c.passOn(ctx, p.Caller, target{url: url, outcome: outcome}, before.URL)
}

// Unhost deletes a hosted feed. Its subscriptions stay, as they would if any other feed went.
func (c *Cloud) Unhost(ctx context.Context, by Operator, name string) error {
	if !hostedNames.MatchString(name) {
		return errNotHosted()
	}
	if found, err := c.store.DeleteHosted(ctx, name); err != nil {
		return c.storeFailed(err)
	} else if !found {
		return errNotHosted()
	}
	c.tail.forget()
	c.audit(ctx, by, "delete", c.HostedURL(name))
	return nil
}

// HostedFeeds returns a page of the hosted feeds whose names follow one, and the name to go on from, if any.
func (c *Cloud) HostedFeeds(ctx context.Context, after string) (feeds []HostedFeed, next string, err error) {
	if after != "" && !hostedNames.MatchString(after) {
		return nil, "", Errorf(Invalid, "from must be the next of an earlier answer")
	}
	if feeds, err = c.store.HostedFeeds(ctx, after, hostedPage+1); len(feeds) > hostedPage {
		feeds, next = feeds[:hostedPage], feeds[hostedPage-1].Name
	}
	return feeds, next, c.orStoreFailed(err)
}

func errNotHosted() error {
	const text = "this cloud hosts no feed of that name"
	return &Error{Code: NotFound, Message: text, Err: &Failure{Cause: CauseStatus, Status: statusNotFound, Detail: text}}
}

// HostedLinks are what the hosted feed of a name is served with.
func (c *Cloud) HostedLinks(name string) feed.Links {
	base := strings.TrimSuffix(c.own.hosted, HostedPath)
	return feed.Links{Self: c.HostedURL(name), Hub: base + "/websub", Cloud: base + "/pleaseNotify", CloudTags: c.cfg.CloudTags}
}

func (c *Cloud) advertise(name string, doc feed.Document) Body {
	body := Body{Kind: doc.Kind}
	body.Bytes, body.ContentType = doc.Advertising(c.HostedLinks(name))
	return body
}

// A served feed is an upload with the cloud's links. They are added as it is read, so they are never stale.
type served struct {
	Body
	tag string
}

// ReadHosted returns a hosted feed as it is served. Its Body is shared, and must not be changed.
func (c *Cloud) ReadHosted(ctx context.Context, name string) (Copy, error) {
	s, _, err := c.readHosted(ctx, name)
	return Copy{Body: s.Bytes, ContentType: s.ContentType, Tag: s.tag, Changed: s.At}, err
}

func (c *Cloud) readHosted(ctx context.Context, name string) (served, HostedFeed, error) {
	if !hostedNames.MatchString(name) {
		return served{}, HostedFeed{}, errNotHosted()
	}
	for overtaken := ""; ; {
		h, err := c.store.Hosted(ctx, name)
		if err != nil {
			return served{}, h, c.storeFailed(err)
		} else if h.Name == "" {
			return served{}, h, errNotHosted()
		}
		s, err := c.served.Get(h.Upload, func() (served, int, error) {
			bytes, err := c.store.HostedBytes(ctx, h)
			if err != nil {
				return served{}, 0, err
			}
			body := c.advertise(name, feed.Scan(bytes, h.ContentType))
			sum := xxh3.Hash128(body.Bytes).Bytes()
			return served{body, hex.EncodeToString(sum[:])}, cap(body.Bytes), nil
		})
		if err == nil || h.Upload == overtaken { // the same upload twice is damage, and no race
			s.At, s.Version = h.At, h.Version
			return s, h, c.orStoreFailed(err)
		}
		overtaken = h.Upload
	}
}

// loadHosted fills in the content of a hosted feed, of which the store keeps no second copy. It reports false for any
// other URL, and for one at which the feed has had no upload, as its version is then not tied to the bytes.
func (c *Cloud) loadHosted(ct *content, url string) (loaded bool, err error) {
	name, ok := c.own.hostedName(url)
	if !ok {
		return false, nil
	}
	s, h, err := c.readHosted(c.life, name)
	if err != nil || h.URL != url {
		return err != nil, err
	}
	ct.body = s.Body
	return true, nil
}
