package cloud

import "time"

// A download is a whole response in memory. Its buffer must be released.
type download struct {
	*Response
	buffer *buffer
	cut    bool // the body is only its start
	asOf   time.Time
}

// fetch downloads a URL in its origin's turn. With a limit below that of feeds, a longer body is cut, not refused.
func (c *Cloud) fetch(url string, limit int64, followed bool) (d download, err error) {
	err = c.origins.turn(c.life, hostOf(url), followed, func() (err error) {
		d, err = c.download(url, limit, followed)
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
