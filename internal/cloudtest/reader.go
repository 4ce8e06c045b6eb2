package cloudtest

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A Protocol is a way to call the cloud, or to be called by it.
type Protocol string

// The protocols; rssCloud's are spelled as in a registration.
const (
	REST   Protocol = "http-post"
	XMLRPC Protocol = "xml-rpc"
	SOAP   Protocol = "soap"
	WebSub Protocol = "websub"
	PuSH   Protocol = "push-0.3"
)

// Thin returns rssCloud's protocols, whose notifications carry only the feed's URL.
func Thin() []Protocol { return []Protocol{REST, XMLRPC, SOAP} }

// Protocols returns them all.
func Protocols() []Protocol { return append(Thin(), WebSub, PuSH) }

// Fat reports whether the protocol is one of the hub's, whose notifications carry the feed's content.
func (p Protocol) Fat() bool { return p == WebSub || p == PuSH }

// A Reader is a mock subscriber. It consents to anything and takes every notification, unless a hook says otherwise,
// and it fails the test if it is sent something that its protocol does not allow.
type Reader struct {
	*Site
	Protocol Protocol
	Path     string // with any query
	Callback string
	// What it sends when it subscribes. Without a Domain, an rssCloud reader is known by the address that it calls from.
	Domain, Secret string

	mu                    sync.Mutex
	onTest, onNotify      Hook
	tests, attempts, told []*Request
}

// Procedure is the method that XML-RPC and SOAP readers ask to have called.
const Procedure = "feedUpdated"

// NewReader starts a site with one reader.
func NewReader(t testing.TB, p Protocol) *Reader { return NewSite(t).Reader(p, "/notify") }

// Reader puts a new reader at a path.
func (s *Site) Reader(p Protocol, path string) *Reader {
	r := &Reader{Site: s, Protocol: p, Path: path}
	r.Callback = s.Handle(path, r.serve)
	return r
}

// OnTest sets the hook for tests of consent, verifications and denials; nil removes it.
func (r *Reader) OnTest(hook Hook) { r.set(&r.onTest, hook) }

// OnNotify sets the hook for notifications; nil removes it.
func (r *Reader) OnNotify(hook Hook) { r.set(&r.onNotify, hook) }

// Tests returns the tests of consent, verifications and denials that came.
func (r *Reader) Tests() []*Request { return r.list(&r.tests) }

// Attempts returns the notifications that came, whether or not they were taken.
func (r *Reader) Attempts() []*Request { return r.list(&r.attempts) }

// Told returns the notifications that were taken.
func (r *Reader) Told() []*Request { return r.list(&r.told) }

// Want ends the test unless exactly n notifications have been taken, and returns the last, if any.
func (r *Reader) Want(n int) *Request {
	r.t.Helper()
	told := r.Told()
	if len(told) != n {
		r.t.Fatalf("the %s reader at %s took %d notifications in %d attempts, want %d", r.Protocol, r.Path, len(told), len(r.Attempts()), n)
	}
	if n == 0 {
		return nil
	}
	return told[n-1]
}

// Await is Want for notifications that are still on their way.
func (r *Reader) Await(n int) *Request {
	r.t.Helper()
	Eventually(r.t, fmt.Sprintf("notification %d at %s", n, r.Path), func() bool { return len(r.Told()) >= n })
	return r.Want(n)
}

func (r *Reader) set(field *Hook, hook Hook) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*field = hook
}

func (r *Reader) list(field *[]*Request) []*Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(*field)
}

func (r *Reader) serve(w http.ResponseWriter, raw *http.Request) {
	body, err := io.ReadAll(raw.Body)
	if err != nil {
		return // the cloud hung up
	}
	req := &Request{Request: raw, Query: raw.URL.Query(), Text: string(body)}
	answer, err := r.decode(req)
	if err != nil {
		r.t.Errorf("the %s reader got a bad %s: %v\n%.2000s", r.Protocol, raw.Method, err, body)
	}
	// In rssCloud a test call looks like a notification, except that it has no Link header to the feed's copy.
	isTest := raw.Method == http.MethodGet || !r.Protocol.Fat() && raw.Header.Get("Link") == ""
	r.mu.Lock()
	hook, seen := r.onNotify, &r.attempts
	if isTest {
		hook, seen = r.onTest, &r.tests
	}
	*seen = append(*seen, req)
	r.mu.Unlock()
	if hook != nil && hook(w, req) {
		return
	}
	if !isTest {
		r.mu.Lock()
		r.told = append(r.told, req)
		r.mu.Unlock()
	}
	io.WriteString(w, answer)
}

var selfLink = regexp.MustCompile(`<([^>]*)>; *rel="self"`)

// decode fills in what a request says, and returns the usual answer to it.
func (r *Reader) decode(req *Request) (answer string, err error) {
	contentType, _, _ := strings.Cut(req.Header.Get("Content-Type"), ";")
	switch {
	case req.Method == http.MethodGet:
		req.Feed = cmp.Or(req.Query.Get("hub.topic"), req.Query.Get("url"))
		answer = req.Challenge()
	case r.Protocol.Fat():
		if self := selfLink.FindStringSubmatch(strings.Join(req.Header["Link"], ",")); self != nil {
			req.Feed = self[1]
		}
	case r.Protocol == REST && contentType == formType:
		var form url.Values
		form, err = url.ParseQuery(req.Text)
		req.Feed = form.Get("url")
	case r.Protocol == XMLRPC && contentType == "text/xml":
		var call struct {
			XMLName xml.Name `xml:"methodCall"`
			Method  string   `xml:"methodName"`
			Value   rpcValue `xml:"params>param>value"`
		}
		err = xml.Unmarshal([]byte(req.Text), &call)
		req.Feed = call.Value.text()
		req.Procedure = call.Method
		answer = `<methodResponse><params><param><value><boolean>1</boolean></value></param></params></methodResponse>`
	case r.Protocol == SOAP && contentType == "text/xml" && req.Header.Get("SOAPAction") != "":
		var call soapEnvelope
		err = xml.Unmarshal([]byte(req.Text), &call)
		req.Feed, req.Procedure = call.Body.Content.URL, call.Body.Content.XMLName.Local
		answer = Envelope(fmt.Sprintf("<%[1]sResponse><Result>true</Result></%[1]sResponse>", req.Procedure))
	}
	if err == nil && req.Feed == "" {
		err = fmt.Errorf("it names no feed; its headers are %v", req.Header)
	}
	return answer, err
}

// Challenge is what a test of consent wants echoed.
func (r *Request) Challenge() string {
	all := slices.Concat([]string{""}, r.Query["challenge"], r.Query["hub.challenge"])
	return all[len(all)-1]
}
