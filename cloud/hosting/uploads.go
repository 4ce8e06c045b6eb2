package hosting

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"strings"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/discovery/feed"
)

const maxContentType = 256

// A Checker checks the content that publishers send.
type Checker interface {
	CheckProvided(url string, p check.Provided) (cloud.Outcome, error)
	ReportProvided(ctx context.Context, from cloud.Caller, url string, outcome cloud.Outcome, formerURL string) error
	RefusePing(ctx context.Context, from cloud.Caller, url string, refusal error) error
	Ping(ctx context.Context, from cloud.Caller, urls ...string) error
}

// Tokens finds the token that has a secret.
type Tokens interface {
	Find(ctx context.Context, secret string) (t cloud.Token, found bool, err error)
}

// An EventLog is told when a hosted feed is deleted.
type EventLog interface {
	Invalidate()
}

// Uploads changes hosted feeds.
type Uploads struct {
	feeds   *Feeds
	tokens  Tokens
	checker Checker
	log     EventLog
}

// NewUploads returns the Uploads of some Feeds.
func NewUploads(feeds *Feeds, tokens Tokens, checker Checker, log EventLog) *Uploads {
	return &Uploads{feeds, tokens, checker, log}
}

// A Publisher is who asks to change a hosted feed.
type Publisher struct {
	Caller cloud.Caller
	Secret string // of a token
}

// URL returns where the hosted feed of a name is served.
func (u *Uploads) URL(name string) string { return u.feeds.URL(name) }

// Authorize returns whoever has the secret, if its token may change the hosted feed of a name.
func (u *Uploads) Authorize(ctx context.Context, secret, name string, from netip.Addr) (cloud.Operator, error) {
	t, found, err := u.tokens.Find(ctx, strings.TrimSpace(secret))
	switch {
	case err != nil:
	case !found:
		err = cloud.Errorf(cloud.Unauthorized, "the token is missing, wrong or revoked; the cloud's operator makes one with `rsscloud token add --scope host`")
	case !cloud.IsHostedName(name):
		err = cloud.Errorf(cloud.Invalid, "a hosted feed's name is up to 128 ASCII letters, digits and the marks . _ -, and starts with a letter or a digit")
	case !t.Scope.Allows(cloud.ScopeHost):
		err = cloud.Errorf(cloud.Forbidden, "the token %s has the scope %s, and this needs %s", t.Name, t.Scope, cloud.ScopeHost)
	case t.Scope == cloud.ScopeHost && !t.Names.Cover(name):
		err = cloud.Errorf(cloud.Forbidden, "the token %s may host only %s", t.Name, t.Names)
	}
	return cloud.Operator{Token: t, Addr: from}, err
}

// Put makes content the hosted feed of a name. When it returns, the content is on disk, in one commit with the
// notifications that it causes.
func (u *Uploads) Put(ctx context.Context, p Publisher, name, contentType string, content []byte) (created bool, err error) {
	by, err := u.Authorize(ctx, p.Secret, name, p.Caller.Addr)
	if err != nil {
		return false, err
	}
	contentType = cloud.Clip(contentType, maxContentType)
	doc, err := scanFeed(content, contentType)
	if err != nil {
		return false, cloud.Errorf(cloud.Invalid, "the feed is refused, and nothing has changed: %v", err)
	}
	before, err := u.feeds.store.Hosted(ctx, name)
	if err != nil {
		return false, u.feeds.runner.StoreError(err)
	}
	url, body := u.URL(name), u.feeds.withLinks(name, doc)
	outcome, err := u.checker.CheckProvided(url, check.Provided{
		Kind:    cloud.RecordUpload,
		Content: func(cloud.Feed) (cloud.Body, error) { return body, nil },
		Amend: func(c *cloud.Check) {
			hosted := cloud.HostedFeed{Name: name, ContentType: contentType, By: by.Name, At: c.Record.At}
			c.Upload = &cloud.Upload{HostedFeed: hosted, Bytes: content}
		},
	})
	if err != nil {
		return false, err
	}
	return before.Name == "", u.checker.ReportProvided(ctx, p.Caller, url, outcome, before.URL)
}

// Delete deletes a hosted feed. Its subscriptions stay, as they would if any other feed disappeared.
func (u *Uploads) Delete(ctx context.Context, by cloud.Operator, name string) error {
	if !cloud.IsHostedName(name) {
		return notHostedError()
	}
	found, err := u.feeds.store.DeleteHosted(ctx, name)
	if err != nil {
		return u.feeds.runner.StoreError(err)
	}
	if !found {
		return notHostedError()
	}
	u.log.Invalidate()
	by.Audit(ctx, u.feeds.runner.Log, "delete", u.URL(name))
	return nil
}

// scanFeed scans what a publisher has sent, or says why it is not a feed.
func scanFeed(content []byte, contentType string) (feed.Document, error) {
	if len(bytes.TrimSpace(content)) == 0 {
		return feed.Document{}, errors.New("it is empty")
	}
	doc := feed.Scan(content, contentType)
	return doc, doc.Validate()
}
