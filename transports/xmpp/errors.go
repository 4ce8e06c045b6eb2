package xmpp

import (
	"errors"

	"mellium.im/xmpp/stanza"

	"rsscloud/cloud"
	"rsscloud/cloud/subscribe"
	"rsscloud/transports/internal/xmltree"
)

// A refusal is a stanza error (RFC 6120 section 8.3).
type refusal struct {
	kind      stanza.ErrorType
	condition stanza.Condition
	text      string
	detail    string // XEP-0060's own condition, if any
	feature   string // the feature that is unsupported, if any
}

func (r *refusal) Error() string { return r.text }

func (r *refusal) markup() string {
	markup := element(string(r.condition), "", "xmlns", stanza.NSError)
	markup += element("text", xmltree.Escape(r.text), "xmlns", stanza.NSError, "xml:lang", "en")
	if r.detail != "" {
		markup += element(r.detail, "", "xmlns", nsPubSub+"#errors", "feature", r.feature)
	}
	return element("error", markup, "type", string(r.kind))
}

func badRequest(text, detail string) *refusal {
	return &refusal{kind: stanza.Modify, condition: stanza.BadRequest, text: text, detail: detail}
}

// asRefusal returns the refusal in err, or translates one of the core's errors into one.
func asRefusal(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	e := cloud.AsError(err)
	r := &refusal{kind: stanza.Wait, condition: stanza.InternalServerError, text: e.Message}
	switch e.Code {
	case cloud.Invalid, cloud.NotFound:
		r.kind, r.condition = stanza.Cancel, stanza.ItemNotFound
	case cloud.Unreadable:
		r.kind, r.condition = stanza.Cancel, stanza.ItemNotFound
		r.text = "the feed could not be read: " + e.Message
	case cloud.Forbidden:
		r.kind, r.condition = stanza.Auth, stanza.Forbidden
	case cloud.Limited:
		r.condition = stanza.PolicyViolation
		if errors.Is(err, subscribe.ErrAccountFull) {
			r.detail = "too-many-subscriptions"
		}
	case cloud.Busy:
		r.condition = stanza.ResourceConstraint
	}
	return r
}
