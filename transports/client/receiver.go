package client

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"hash"
	"io"
	"net/http"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery"
	"rsscloud/transports/internal/httptime"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/soap"
	"rsscloud/transports/xmlrpc"
)

// Mode is what a subscriber has asked for, or is told.
type Mode = cloud.Mode

// The modes, spelled as in hub.mode.
const (
	Subscribe   = cloud.Subscribe
	Unsubscribe = cloud.Unsubscribe
	Denied      = cloud.Denied
)

// A Notification says that a subscription's feed has changed. It may be repeated, and a cloud may send one as its test
// of the callback, when nothing has changed.
type Notification struct {
	Subscription Subscription
	// Body and ContentType are what a hub delivered. A cloud delivers no content.
	Body        []byte
	ContentType string
	// Copy is where a cloud says that it keeps a copy of the feed, or "". It is a stranger's URL, unchecked.
	Copy string
}

// A Verification is a hub's word on a subscription.
type Verification struct {
	Subscription Subscription
	Mode         Mode
	Lease        time.Duration // granted, with Subscribe; zero if the hub named none
	Reason       string        // with Denied
}

// A Receiver is the callback, in every protocol. It confirms only what was asked for, and passes on only notifications
// that name the subscription's feed or, from a hub that was given a secret, bear its signature.
type Receiver struct {
	// Find returns the subscription whose callback r is for, and what was last asked for it: Subscribe or Unsubscribe.
	// The mode is "" if there is none. After an error the service is told to try again.
	Find func(r *http.Request) (Subscription, Mode, error)
	// Notify takes a notification. It should return quickly. After an error the service is told to try again.
	Notify func(context.Context, Notification) error
	// Verified, which may be nil, hears what a hub has verified or denied. An error withholds the confirmation.
	Verified func(context.Context, Verification) error
	// MaxBody is the size of the largest content that a hub may deliver; by default 64 MiB.
	MaxBody int64
}

var errLater = inbound.Errorf(http.StatusServiceUnavailable, "try again later")

func (rc *Receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	sub, asked, err := rc.Find(r)
	switch {
	case err != nil:
		err = errLater
	case r.Method == http.MethodGet:
		err = rc.verify(w, r, sub, asked)
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", "GET, POST")
		err = inbound.Errorf(http.StatusMethodNotAllowed, "a callback takes GET and POST")
	case asked != Subscribe:
		err = inbound.Errorf(http.StatusGone, "there is no such subscription")
	case sub.Service.IsHub():
		err = rc.receiveContent(w, r, sub)
	default:
		err = rc.receiveURL(w, r, sub)
	}
	if err != nil {
		inbound.RefuseText(w, r, err)
	}
}

var errNotAsked = inbound.Errorf(http.StatusNotFound, "that was not asked for")

// verify answers a cloud's challenge, and a hub's verification or denial (WebSub, sections 5.2 and 5.3).
func (rc *Receiver) verify(w http.ResponseWriter, r *http.Request, sub Subscription, asked Mode) error {
	form, err := inbound.Call{Request: r}.Form()
	if err != nil {
		return err
	}
	if !sub.Service.IsHub() {
		if asked != Subscribe || !SameURL(form.Get("url"), sub.Feed) {
			return errNotAsked
		}
		inbound.Reply(w, http.StatusOK, inbound.Text, form.Get("challenge"))
		return nil
	}
	v := Verification{
		Subscription: sub, Mode: Mode(form.Get("hub.mode")), Lease: httptime.Seconds(form.Get("hub.lease_seconds")), Reason: form.Get("hub.reason"),
	}
	challenge, _ := form.Lookup("hub.challenge")
	if asked == "" || !SameURL(form.Get("hub.topic"), sub.Feed) || v.Mode != Denied && (v.Mode != asked || challenge == "") {
		return errNotAsked
	}
	if rc.Verified != nil && rc.Verified(r.Context(), v) != nil {
		return errLater
	}
	inbound.Reply(w, http.StatusOK, inbound.Text, challenge)
	return nil
}

func (rc *Receiver) receiveContent(w http.ResponseWriter, r *http.Request, sub Subscription) error {
	signature := r.Header.Get("X-Hub-Signature")
	if sub.Secret != "" && signature == "" {
		return inbound.Errorf(http.StatusForbidden, "X-Hub-Signature is missing")
	}
	body, err := readBody(w, r, cmp.Or(rc.MaxBody, cloud.DefaultMaxFeed))
	if err != nil {
		return err
	}
	// A wrong signature is dropped but acknowledged (PuSH 0.3, section 7.4), so that a forger learns nothing.
	if sub.Secret == "" || signs(signature, sub.Secret, body) {
		if rc.Notify(r.Context(), Notification{Subscription: sub, Body: body, ContentType: r.Header.Get("Content-Type")}) != nil {
			return errLater
		}
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// signs checks a signature in any of the hashes of WebSub, section 7.1.1.
func signs(signature, secret string, body []byte) bool {
	method, digits, _ := strings.Cut(signature, "=")
	newHash := map[string]func() hash.Hash{
		"sha1": sha1.New, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	}[strings.ToLower(method)]
	sum, err := hex.DecodeString(digits)
	if newHash == nil || err != nil {
		return false
	}
	mac := hmac.New(newHash, []byte(secret))
	mac.Write(body)
	return hmac.Equal(mac.Sum(nil), sum)
}

func (rc *Receiver) receiveURL(w http.ResponseWriter, r *http.Request, sub Subscription) error {
	body, err := readBody(w, r, maxReply)
	if err != nil {
		return err
	}
	feed, contentType, answer, err := decodeThin(sub.protocol(), inbound.Call{Request: r, Body: body})
	if err != nil {
		return err
	}
	if !SameURL(feed, sub.Feed) {
		return errNotAsked
	}
	if rc.Notify(r.Context(), Notification{Subscription: sub, Copy: discovery.HeaderLink(r.Header["Link"], "alternate")}) != nil {
		return errLater
	}
	inbound.Reply(w, http.StatusOK, contentType, answer)
	return nil
}

// decodeThin returns the feed that a cloud's notification names, and the answer that accepts it.
func decodeThin(p Protocol, in inbound.Call) (feed, contentType, answer string, err error) {
	switch p {
	case XMLRPC:
		call, err := xmlrpc.DecodeCall(in.Body)
		return call.Param(0).String(), inbound.XML, xmlrpc.True, err
	case SOAP:
		call, err := soap.DecodeCall(in.Body)
		name := xml.Name{Space: call.Method.Space, Local: call.Method.Local + "Response"}
		return call.String("url", 1), inbound.XML, string(soap.Encode(name, soap.Arg{Name: "Result", Type: "boolean", Value: "true"})), err
	default:
		form, err := in.Form()
		return form.Get("url"), inbound.Text, "Thanks for the update.\n", err
	}
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, inbound.Errorf(http.StatusRequestEntityTooLarge, "the body is larger than %d bytes", limit)
	}
	if err != nil {
		return nil, inbound.Errorf(http.StatusBadRequest, "the body was cut short")
	}
	return body, nil
}
