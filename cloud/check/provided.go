package check

import (
	"context"
	"errors"

	"rsscloud/cloud"
	"rsscloud/discovery/feed"
)

// providedTries bounds how often other nodes may overtake one check of provided content.
const providedTries = 20

// Provided is content that a check is given in place of a fetch: an upload, or a fat ping. Its functions run again if
// another node overtakes the check.
type Provided struct {
	Kind   cloud.RecordKind
	Pushed *feed.Document // for a fat ping, the document that it brought
	// Content returns the Bytes and ContentType to compare with the feed as it is now.
	Content func(cloud.Feed) (cloud.Body, error)
	// Amend completes the check, after the annotators.
	Amend func(*cloud.Check)
}

// CheckProvided checks provided content in the feed's turn, and returns once that has committed. A feed with no baseline
// counts as changed. Such a check is neither merged with others nor stored for later, so after an error nothing was kept.
func (c *Checker) CheckProvided(url string, p Provided) (cloud.Outcome, error) {
	for range providedTries {
		result := c.start(url, request{provided: &p, unpinged: true}).wait()
		if !errors.Is(result.Err, cloud.ErrOvertaken) {
			return result.Outcome, result.Err
		}
	}
	return "", cloud.Errorf(cloud.Busy, "the feed is being changed by too many calls at once; try again")
}

// ReportProvided counts and logs a check of provided content as a ping. After a change it pings the feed's aliases, each
// of which is judged by its own fetch. formerURL is a URL that the feed used to have, if any. Only a Busy error is returned.
func (c *Checker) ReportProvided(ctx context.Context, from cloud.Caller, url string, outcome cloud.Outcome, formerURL string) error {
	ctx = context.WithoutCancel(ctx)
	c.report(ctx, from, target{url: url, outcome: outcome})
	if outcome != cloud.Changed {
		return nil
	}
	req := request{Pinged: c.runner.Now(), From: from.Addr}
	aliases, err := c.appendAliases(ctx, nil, cloud.FeedAlias(url), url, req)
	if err != nil {
		return err
	}
	if formerURL != "" && formerURL != url {
		aliases, err = c.appendAliases(ctx, aliases, cloud.FeedAlias(formerURL), url, req)
		if err != nil {
			return err
		}
	}
	return cloud.OnlyBusy(c.checkAndReport(ctx, from, aliases))
}
