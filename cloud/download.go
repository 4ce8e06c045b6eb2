package cloud

import (
	"runtime"
	"time"
)

// A download is a whole response in memory. Its buffer must be released.
type download struct {
	*Response
	buffer *buffer
	cut    bool // the body is only its start
	asOf   time.Time
}

// read gets what a check compares with the feed's last version.
func (c *Cloud) read(f Feed, req request) (d download, err error) {
	limit, e := c.cfg.MaxFeed, errand{}
	if f.Wanted && (req.pinged() || req.fill || req.recheck) {
		e = errand{followed: true, payer: f.WantedBy}
	}
	if !c.cares(f, req) {
		limit = smallFetch
	}
	switch {
	case req.supply != nil:
		body, err := req.supply.content(f)
		if err != nil {
			return d, err
		}
		return c.takeCopy(f.URL, body)
	case c.Owns(f.URL):
		// Anyone can ping a hosted feed under any number of queries, so it takes its turn as if it were fetched.
		err = c.origins.turn(c.life, hostOf(f.URL), e, func(bool) error {
			body, err := c.readOwn(f.URL)
			if err != nil {
				return err
			}
			cut := limit == smallFetch && len(body.Bytes) > smallFetch
			if cut {
				body.Bytes = body.Bytes[:smallFetch]
			}
			d, err = c.takeCopy(f.URL, body)
			d.cut = cut
			return err
		})
		return d, err
	case req.onlyPolls():
		return c.fetchPolled(f, req.poll)
	}
	return c.fetch(f.URL, limit, e)
}

// takeCopy makes a download of a body that the cloud has already.
func (c *Cloud) takeCopy(url string, body Body) (download, error) {
	b, err := c.memory.reserve(c.life, len(body.Bytes))
	if err != nil {
		return download{}, errStopping
	}
	for at := 0; at < len(b.bytes); runtime.Gosched() { // one long copy could not be preempted
		at += copy(b.bytes[at:min(at+smallFetch, len(b.bytes))], body.Bytes[at:])
	}
	return download{Response: &Response{URL: url, ContentType: body.ContentType}, buffer: b, asOf: c.Now()}, nil
}

// fetch downloads a URL in its origin's turn. With a limit below that of feeds, a longer body is cut, not refused.
func (c *Cloud) fetch(url string, limit int64, e errand) (d download, err error) {
	err = c.origins.turn(c.life, hostOf(url), e, func(kept bool) (err error) {
		d, err = c.download(url, limit, kept)
		return err
	})
	return d, err
}

func (c *Cloud) download(url string, limit int64, followed bool) (download, error) {
	asked := c.Now()
	res, err := c.cfg.Fetcher.Fetch(c.life, url)
	if err != nil {
		return download{}, err
	}
	return c.takeBody(res, asked, limit, followed)
}

// takeBody reads and closes the body of a response.
func (c *Cloud) takeBody(res *Response, asked time.Time, limit int64, followed bool) (_ download, err error) {
	defer res.Body.Close()
	limit = min(limit, c.cfg.MaxFeed)
	if res.Length > limit && limit == c.cfg.MaxFeed {
		return download{}, c.memory.tooLarge()
	}
	d := download{Response: res, asOf: asked.Add(-res.Age)}
	if d.buffer, d.cut, err = c.memory.read(c.life, res.Body, res.Length, limit, followed); err != nil {
		return download{}, err
	}
	if d.cut && limit == c.cfg.MaxFeed {
		c.memory.release(d.buffer)
		return download{}, c.memory.tooLarge()
	}
	return d, nil
}
