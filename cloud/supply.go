package cloud

import (
	"bytes"
	"context"
	"errors"

	"rsscloud/discovery/feed"
)

// ErrOvertaken is why a Store refuses a Check: the feed no longer has the version that the check read.
var ErrOvertaken = errors.New("the feed changed or went during its check")

// supplyTries bounds how often other nodes may overtake one supplied check.
const supplyTries = 20

// A supply is content that a check is given in place of a fetch. Its functions run again if another node overtakes it.
type supply struct {
	kind   RecordKind
	pushed *feed.Document // as a fat ping brought it
	// content returns the Bytes and ContentType to compare with the feed as it now is.
	content func(Feed) (Body, error)
	// amend completes a check that has been judged, before it is committed.
	amend func(*Check)
}

// checkSupplied runs a check of supplied content in the feed's turn, and returns once it has committed. A feed with no
// baseline counts as changed. Supplies are neither merged nor stored for later, so an error means that nothing was kept.
func (c *Cloud) checkSupplied(url string, s supply) (Outcome, error) {
	for range supplyTries {
		r := c.check(url, request{supply: &s, recheck: true})
		if <-r.done; !errors.Is(r.err, ErrOvertaken) {
			return r.outcome, r.err
		}
	}
	return "", Errorf(Busy, "the feed is being changed by too many calls at once; try again")
}

// scanSupplied scans what a publisher sent, or says why it is no feed.
func scanSupplied(content []byte, contentType string) (feed.Document, error) {
	if len(bytes.TrimSpace(content)) == 0 {
		return feed.Document{}, errors.New("it is empty")
	}
	doc := feed.Scan(content, contentType)
	return doc, doc.Fault()
}

// passOn logs a supplied check as a ping and, after a change, pings the feed's aliases: as ever, each is judged by its
// own fetch. former is a URL that the feed used to have, if any.
func (c *Cloud) passOn(ctx context.Context, from Caller, checked target, former string) error {
	ctx = context.WithoutCancel(ctx)
	c.reportPing(ctx, from, checked)
	if checked.outcome != Changed {
		return nil
	}
	aliases, err := c.addAliases(ctx, nil, feedAlias(checked.url), checked.url, request{Pinged: c.Now(), From: from.Addr})
	if err == nil && former != "" && former != checked.url {
		aliases, err = c.addAliases(ctx, aliases, feedAlias(former), checked.url, request{Pinged: c.Now(), From: from.Addr})
	}
	if err == nil && len(aliases) > 0 {
		err = c.ping(ctx, from, nil, aliases, nil)
	}
	if err != nil && AsError(err).Code == Busy {
		return err
	}
	return nil
}
