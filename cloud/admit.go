package cloud

import (
	"context"
	"strings"
)

// admit returns the canonical URL of a feed that the cloud may serve. name says what the caller called it.
func (c *Cloud) admit(name, raw string) (string, error) {
	url, err := c.feedURL(raw)
	if err != nil {
		return "", Errorf(Invalid, "%s %v", name, err)
	}
	if !c.serves(url) {
		return "", Errorf(Forbidden, "it is not among the feeds that this cloud serves (--topics)")
	}
	if err := c.permits(url); err != nil {
		return "", err
	}
	return url, nil
}

func (c *Cloud) serves(url string) bool {
	for _, prefix := range c.cfg.Topics {
		if strings.HasPrefix(url, prefix) {
			return true
		}
	}
	return len(c.cfg.Topics) == 0 || c.Owns(url)
}

// permits is the address guard's word on a feed.
func (c *Cloud) permits(url string) error {
	if c.Owns(url) {
		return nil
	}
	if err := c.cfg.Fetcher.Permits(url); err != nil {
		return &Error{Code: Forbidden, Message: err.Error(), Err: err}
	}
	return nil
}

// feed reads a feed, and refuses a new one while the store is full.
func (c *Cloud) feed(ctx context.Context, url string) (Feed, error) {
	f, err := c.store.Feed(ctx, url)
	if err != nil {
		return f, c.storeFailed(err)
	}
	if f.ID == 0 && c.full.Load() {
		return f, c.errFull()
	}
	return f, nil
}

func (c *Cloud) errFull() error {
	return Errorf(Limited, "the cloud's database is at its limit of %d MB (--max-data), and takes no new feeds", c.cfg.MaxData/1e6)
}
