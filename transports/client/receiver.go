package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery"
	"rsscloud/transports/internal/httptime"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/soapwire"
	"rsscloud/transports/internal/xmlrpcwire"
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
	// Copy is where a cloud says that it keeps a copy of the feed, or "". The URL is untrusted and unchecked.
	Copy string
}

// A Verification is a hub's confirmation or denial of a request.
type Verification struct {
	Subscription Subscription
	Mode         Mode
	Lease        time.Duration // with Subscribe, the lease that was granted; zero if the hub named none
	Reason       string        // with Denied, the hub's reason
}

// A Receiver is the callback, in every protocol. It confirms only what was asked for, and passes on only notifications
// that name the subscription's feed or, from a hub that was given a secret, bear its signature.
type Receiver struct {
	// Find returns the subscription whose callback r is for, and what was last asked for it: Subscribe or Unsubscribe.
	// The mode is "" if there is none. After an error the service is told to try again.
	Find func(r *http.Request) (Subscription, Mode, error)
	// Notify takes a notification. It should return quickly. After an error the service is told to try again.
	Notify func(context.Context, Notification) error
	// Verified, which may be nil, is called with what a hub has verified or denied. An error withholds the confirmation.
	Verified func(context.Context, Verification) error
	// MaxBody is the size of the largest content that a hub may deliver; by default 64 MiB.
	MaxBody int64
}

var (
	errTryLater = inbound.Errorf(http.StatusServiceUnavailable, "try again later")
	errNotAsked = inbound.Errorf(http.StatusNotFound, "that was not asked for")
)

func (rc *Receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := rc.serve(w, r); err != nil {
		inbound.RefuseText(w, r, err)
	}
}

func (rc *Receiver) serve(w http.ResponseWriter, r *http.Request) error {
	sub, asked, err := rc.Find(r)
	if err != nil {
		return errTryLater
	}
	switch r.Method {
	case http.MethodGet:
		form, err := inbound.Call{Request: r}.Form()
		if err != nil {
			return err
		}
		if sub.Service.IsHub() {
			return rc.answerVerification(r.Context(), w, form, sub, asked)
		}
		return answerChallenge(w, form, sub, asked)
	case http.MethodPost:
		if asked != Subscribe {
			return inbound.Errorf(http.StatusGone, "there is no such subscription")
		}
		if sub.Service.IsHub() {
			return rc.receiveFromHub(w, r, sub)
		}
		return rc.receiveFromCloud(w, r, sub)
	default:
		w.Header().Set("Allow", "GET, POST")
		return inbound.Errorf(http.StatusMethodNotAllowed, "a callback takes GET and POST")
	}
}

// answerChallenge answers a cloud's challenge.
func answerChallenge(w http.ResponseWriter, form inbound.Form, sub Subscription, asked Mode) error {
	if asked != Subscribe || !SameURL(form.Get("url"), sub.Feed) {
		return errNotAsked
	}
	inbound.Reply(w, http.StatusOK, inbound.Text, form.Get("challenge"))
	return nil
}

// answerVerification answers a hub's verification or denial (WebSub, sections 5.2 and 5.3).
func (rc *Receiver) answerVerification(ctx context.Context, w http.ResponseWriter, form inbound.Form, sub Subscription, asked Mode) error {
	if asked == "" || !SameURL(form.Get("hub.topic"), sub.Feed) {
		return errNotAsked
	}
	mode := Mode(form.Get("hub.mode"))
	challenge, _ := form.Lookup("hub.challenge")
	verifiesRequest := mode == asked && challenge != ""
	if !verifiesRequest && mode != Denied {
		return errNotAsked
	}
	if rc.Verified != nil {
		verification := Verification{
			Subscription: sub,
			Mode:         mode,
			Lease:        httptime.Seconds(form.Get("hub.lease_seconds")),
			Reason:       form.Get("hub.reason"),
		}
		if err := rc.Verified(ctx, verification); err != nil {
			return errTryLater
		}
	}
	inbound.Reply(w, http.StatusOK, inbound.Text, challenge)
	return nil
}

func (rc *Receiver) receiveFromHub(w http.ResponseWriter, r *http.Request, sub Subscription) error {
	signature := r.Header.Get("X-Hub-Signature")
	if sub.Secret != "" && signature == "" {
		return inbound.Errorf(http.StatusForbidden, "X-Hub-Signature is missing")
	}
	body, err := readBody(w, r, cmp.Or(rc.MaxBody, cloud.DefaultMaxFeed))
	if err != nil {
		return err
	}
	// Content with a wrong signature is dropped but acknowledged (PuSH 0.3, section 7.4), so a forger learns nothing.
	if sub.Secret == "" || inbound.IsValidSignature(signature, sub.Secret, body) {
		notification := Notification{Subscription: sub, Body: body, ContentType: r.Header.Get("Content-Type")}
		if err := rc.Notify(r.Context(), notification); err != nil {
			return errTryLater
		}
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (rc *Receiver) receiveFromCloud(w http.ResponseWriter, r *http.Request, sub Subscription) error {
	body, err := readBody(w, r, maxMessageBytes)
	if err != nil {
		return err
	}
	call, err := decodeCloudCall(sub.notifyProtocol(), inbound.Call{Request: r, Body: body})
	if err != nil {
		return err
	}
	if !SameURL(call.feed, sub.Feed) {
		return errNotAsked
	}
	notification := Notification{Subscription: sub, Copy: discovery.HeaderLink(r.Header["Link"], "alternate")}
	if err := rc.Notify(r.Context(), notification); err != nil {
		return errTryLater
	}
	inbound.Reply(w, http.StatusOK, call.replyType, call.reply)
	return nil
}

// A cloudCall is a cloud's notification, with the reply that accepts it.
type cloudCall struct {
	feed      string
	replyType string
	reply     string
}

func decodeCloudCall(p Protocol, in inbound.Call) (cloudCall, error) {
	switch p {
	case XMLRPC:
		call, err := xmlrpcwire.DecodeCall(in.Body, in.ContentType())
		if err != nil {
			return cloudCall{}, err
		}
		return cloudCall{feed: call.Param(0).String(), replyType: inbound.XML, reply: xmlrpcwire.True}, nil
	case SOAP:
		call, err := soapwire.DecodeCall(in.Body, in.ContentType())
		if err != nil {
			return cloudCall{}, err
		}
		response := soapwire.EncodeResponse(call, soapwire.Bool("Result", true))
		return cloudCall{feed: call.String("url", 1), replyType: inbound.XML, reply: response}, nil
	default:
		form, err := in.Form()
		if err != nil {
			return cloudCall{}, err
		}
		return cloudCall{feed: form.Get("url"), replyType: inbound.Text, reply: "Thanks for the update.\n"}, nil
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
