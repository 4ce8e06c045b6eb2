package outbound

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/transports/internal/httptime"
)

// maxValidator bounds what a stranger's header can have the cloud store.
const maxValidator = 256

// Poll is Fetch on the cloud's own account. It tells the publisher how many readers it stands for, in the words that
// publishers' statistics look for in a User-Agent.
func (c *Client) Poll(ctx context.Context, rawURL string, v cloud.Validators, readers int) (*cloud.Response, error) {
	r := Request{Method: http.MethodGet, URL: rawURL, Header: fetchHeader, Background: true, needsHeader: true, poll: true}
	if product, ok := strings.CutSuffix(c.userAgent, ")"); ok {
		r.userAgent = product + "; " + strconv.Itoa(readers) + " subscribers)"
	} else {
		r.userAgent = c.userAgent + " (" + strconv.Itoa(readers) + " subscribers)"
	}
	conditional := v.ETag != "" || v.LastModified != ""
	if conditional {
		// Caches must ask the origin after this as after no-cache, to which Express and Koa never answer 304.
		r.Header = append(make([]Header, 0, 5), accept, acceptGzip, Header{"Cache-Control", "max-age=0"})
	}
	// With both, a server must ignore the date (RFC 9110 section 13.1.3). Some that send an ETag compare only the date.
	if v.ETag != "" {
		r.Header = append(r.Header, Header{"If-None-Match", matching(v.ETag)})
	}
	if v.LastModified != "" {
		r.Header = append(r.Header, Header{"If-Modified-Since", v.LastModified})
	}
	x, err := c.follow(ctx, &r, anyRedirect)
	if err != nil {
		return nil, err
	}
	h := x.res.Header
	if x.res.StatusCode == http.StatusNotModified && conditional {
		defer x.Close()
		return &cloud.Response{Status: http.StatusNotModified, Age: httptime.Age(h), MaxAge: httptime.Freshness(h)}, nil
	}
	res, err := c.response(ctx, x)
	if err == nil {
		res.Validators = validatorsOf(h)
	}
	return res, err
}

// matching lists the tags that stand for a version. Apache's mod_deflate adds -gzip to the tag that it sends, and compares
// the tag without. Caddy looks for that ending on the last in the list.
func matching(tag string) string {
	if plain, ok := strings.CutSuffix(tag, `-gzip"`); ok {
		return plain + `", ` + tag
	}
	return tag
}

func validatorsOf(h http.Header) (v cloud.Validators) {
	if tag := h.Get("Etag"); len(tag) <= maxValidator {
		v.ETag = tag
	}
	modified, err := http.ParseTime(h.Get("Last-Modified"))
	if err != nil {
		return v
	}
	now, err := http.ParseTime(h.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	// RFC 9110 section 8.8.2.2 asks for a second. One more allows for the time that the answer took to make.
	v.LastModified, v.Racy = h.Get("Last-Modified"), now.Sub(modified) < 2*time.Second
	return v
}
