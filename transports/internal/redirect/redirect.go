// Package redirect holds the rules for following redirects: where a Location leads, and which cookies and login go
// there. net/http's Client is not used for this, because it refuses a Location that curl and browsers follow, and
// sends a login on to subdomains and from https to http.
package redirect

import (
	"errors"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"

	"golang.org/x/net/publicsuffix"

	"rsscloud/internal/uri"
)

// Max is the most redirects that one request follows.
const Max = 10

// maxCookieBytes is about what servers accept in one header line.
const maxCookieBytes = 8 << 10

// ErrInvalidLocation is returned for a Location that is not a URL.
var ErrInvalidLocation = errors.New("it redirected to something that is not a URL")

// Is reports whether an answer is a redirect.
func Is(status int, header http.Header) bool {
	return status/100 == 3 && status != http.StatusNotModified && header.Get("Location") != ""
}

// A Chain is one request and the redirects that follow from it. Its cookies end with it.
type Chain struct {
	// URL is where the next request goes.
	URL *url.URL

	loginURL *url.URL       // the last URL that held a login, if any did
	cookies  *cookiejar.Jar // nil until a redirect sets a cookie
}

// Start begins a chain at a URL.
func Start(u *url.URL) Chain { return Chain{URL: u} }

// Follow moves the chain to the Location in a redirect's header.
func (c *Chain) Follow(header http.Header) error {
	next, err := c.URL.Parse(escapeLocation(header.Get("Location")))
	if err != nil {
		return ErrInvalidLocation
	}
	if c.URL.User != nil {
		c.loginURL = c.URL
	}
	c.saveCookies(header)
	c.URL = next
	return nil
}

func (c *Chain) saveCookies(header http.Header) {
	response := http.Response{Header: header}
	cookies := response.Cookies()
	if len(cookies) == 0 {
		return
	}
	if c.cookies == nil {
		c.cookies, _ = cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List}) // New never fails.
	}
	c.cookies.SetCookies(c.URL, cookies)
}

// escapeLocation escapes what servers leave unescaped in a Location. A stray percent sign in the query stays as it is,
// since url.Parse accepts it there.
func escapeLocation(location string) string {
	location, _, _ = strings.Cut(location, "#")
	start, query, hasQuery := strings.Cut(location, "?")
	start = uri.Escape(uri.EscapeStrayPercents(start))
	if hasQuery {
		return start + "?" + uri.Escape(query)
	}
	return start
}

// Login returns the login for the next request, or nil. An earlier URL's login is kept on the same host and port, and
// when that host moves the request from http to https.
func (c *Chain) Login() *url.Userinfo {
	from := c.loginURL
	to := c.URL
	if to.User != nil || from == nil {
		return to.User
	}
	if !strings.EqualFold(from.Hostname(), to.Hostname()) {
		return nil
	}
	sameServer := from.Scheme == to.Scheme && portOf(from) == portOf(to)
	upgraded := from.Scheme == "http" && to.Scheme == "https"
	if sameServer || upgraded {
		return from.User
	}
	return nil
}

func portOf(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	}
	return "80"
}

// Cookie returns the Cookie header for the next request, or "".
func (c *Chain) Cookie() string {
	if c.cookies == nil {
		return ""
	}
	request := http.Request{Header: http.Header{}}
	for _, cookie := range c.cookies.Cookies(c.URL) {
		if len(request.Header.Get("Cookie"))+len(cookie.Name)+len(cookie.Value) < maxCookieBytes {
			request.AddCookie(cookie)
		}
	}
	return request.Header.Get("Cookie")
}
