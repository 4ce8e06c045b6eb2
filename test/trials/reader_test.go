//go:build trials && linux

package trials

import (
	"cmp"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"rsscloud/cloud"
)

var protocols = [...]cloud.Protocol{cloud.REST, cloud.XMLRPC, cloud.SOAP, cloud.WebSub, cloud.PuSH}

// A reader is one callback's subscription to one feed.
type reader struct {
	id           string
	feed         *feed
	host         *host
	protocol     cloud.Protocol
	lease        time.Duration // that it asks the hub for; zero is the default
	behaviour    behaviour     // if nil, it agrees to everything
	leftAudience bool          // it is not among its feed's audience

	has atomic.Int64 // the latest version that it has been told of
}

// A behaviour decides a reader's answers.
type behaviour interface {
	consents(cloud.Mode) bool
	accepts(notice) bool
}

// A notice is a notification as a reader understands it.
type notice struct {
	version int64   // in the body or, if it is thin, the one that the reader would now fetch
	entries []int64 // with PuSH 0.3
}

func (w *world) newReader(f *feed, h *host, p cloud.Protocol) *reader {
	r := &reader{feed: f, host: h, protocol: p}
	r.id = w.readers.add(r)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.audience++
	return r
}

// leaveAudience stops changes from waiting for the reader. No notification may be under way.
func (r *reader) leaveAudience() {
	r.leftAudience = true
	r.feed.audience--
}

func (r *reader) path() string { return "/readers/" + r.id + "/notify" }

func (r *reader) secret() string {
	if r.protocol.Fat() {
		return "a secret of reader " + r.id
	}
	return ""
}

func (r *reader) current() bool { return r.has.Load() == r.feed.version.Load() }

func (r *reader) serve(w http.ResponseWriter, req *http.Request) {
	// An RPC test of consent is a notification without the link to the cloud's copy.
	if req.Method == http.MethodGet || req.Header.Get("Link") == "" {
		query := req.URL.Query()
		if r.behaviour != nil && !r.behaviour.consents(cmp.Or(cloud.Mode(query.Get("hub.mode")), cloud.Subscribe)) {
			r.decline(w, req)
			return
		}
		io.WriteString(w, cmp.Or(query.Get("hub.challenge"), query.Get("challenge"), r.yes()))
		return
	}
	n, err := r.read(req.Body)
	if err != nil || r.behaviour != nil && !r.behaviour.accepts(n) {
		http.Error(w, "not now", http.StatusInternalServerError)
		return
	}
	r.take(n.version)
	io.WriteString(w, r.yes())
}

func (r *reader) take(version int64) {
	if storeMax(&r.has, version) < version && !r.leftAudience {
		r.feed.hear(version)
	}
}

// decline withholds consent: in rssCloud as a page does that says 200 to anything.
func (r *reader) decline(w http.ResponseWriter, req *http.Request) {
	if r.protocol.Fat() {
		http.NotFound(w, req)
		return
	}
	io.WriteString(w, "<html>Welcome</html>")
}

func (r *reader) yes() string {
	switch r.protocol {
	case cloud.XMLRPC:
		return `<methodResponse><params><param><value><boolean>1</boolean></value></param></params></methodResponse>`
	case cloud.SOAP:
		return `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>` +
			`<notifyResponse><Result>true</Result></notifyResponse></s:Body></s:Envelope>`
	}
	return ""
}

var (
	versionText = regexp.MustCompile(`<title>version (\d+)<`)
	entryText   = regexp.MustCompile(`<guid>entry-(\d+)<`)
)

func (r *reader) read(body io.Reader) (n notice, err error) {
	if !r.protocol.Fat() {
		return notice{version: r.feed.version.Load()}, nil
	}
	start := body
	if r.protocol == cloud.WebSub {
		start = io.LimitReader(body, 128)
	}
	text, err := io.ReadAll(start)
	if err != nil {
		return n, err
	}
	if _, err := io.Copy(io.Discard, body); err != nil {
		return n, err
	}
	for _, version := range numbers(versionText, text) {
		n.version = version
	}
	if r.protocol == cloud.PuSH {
		n.entries = numbers(entryText, text)
	}
	storeMax(&r.feed.relayed, n.version)
	return n, nil
}

func numbers(pattern *regexp.Regexp, text []byte) (found []int64) {
	for _, match := range pattern.FindAllSubmatch(text, -1) {
		n, _ := strconv.ParseInt(string(match[1]), 10, 64) // the patterns match only digits
		found = append(found, n)
	}
	return found
}
