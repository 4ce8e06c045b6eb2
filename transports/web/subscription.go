package web

import (
	"net/http"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/console"
)

var callbackParam = requiredParam("callback", "The whole callback URL.")

// A subscriptionState is what a subscriber may see of its own subscription. It includes neither the callback nor the secret.
type subscriptionState struct {
	URL      string       `json:"url"`
	State    string       `json:"state" doc:"current, owed, expired, pending, refused, gone (it answered 410) or unknown."`
	Protocol string       `json:"protocol,omitzero"`
	Signed   bool         `json:"signed,omitzero" doc:"Whether it gave a secret."`
	Expires  time.Time    `json:"expires,omitzero"`
	Version  int64        `json:"version" doc:"The feed's."`
	NextTry  time.Time    `json:"nextTry,omitzero"`
	Pending  *pendingTest `json:"pending,omitzero" doc:"A request to the hub that has yet to be verified."`
	Refusal  *refusedTest `json:"refusal,omitzero" doc:"Why the last request failed, if it did. It is forgotten at a restart."`
	Attempts []record     `json:"attempts" doc:"Newest first. One of the kind fan-out succeeded at once, and has the time of its whole fan-out."`
	Advice   string       `json:"advice,omitzero"`
}

type pendingTest struct {
	Mode     cloud.Mode `json:"mode"`
	Failures int        `json:"failures"`
	Due      time.Time  `json:"due"`
}

type refusedTest struct {
	At  time.Time `json:"time"`
	Why string    `json:"why"`
}

// Words names the protocol for people.
func (s subscriptionState) Words() string { return protocolName(s.Protocol) }

// subscriptionPage takes only a POST, so that the callback's URL stays out of access logs and browser history.
func (h *Handler) subscriptionPage() page {
	return page{
		path:      "/subscription",
		apiPath:   "/api/subscription",
		templates: []string{"subscription.html"},
		isForm:    true,
		post:      newAction(h.subscriptionState, "A subscriber's own view of its subscription", feedParam, callbackParam),
	}
}

func (h *Handler) subscriptionState(r request) (subscriptionState, error) {
	url := r.form.Get("url")
	report, err := h.core.Reports.Subscription(r.context(), url, r.form.Get("callback"))
	if err != nil {
		return subscriptionState{}, err
	}
	s := subscriptionState{
		URL:      url,
		State:    stateOf(report, h.core.Now()),
		Version:  report.Feed.Version,
		Attempts: convertAll(report.Attempts, newRecord),
	}
	if pending := report.Pending; pending != nil {
		s.Pending = &pendingTest{Mode: pending.Mode, Failures: pending.Failures, Due: pending.Due.UTC()}
	}
	if refusal := report.Refusal; refusal != nil {
		s.Refusal = &refusedTest{At: refusal.At.UTC(), Why: refusal.Why}
	}
	if stored := report.State; stored != nil {
		s.Protocol = stored.Protocol.String()
		s.Signed = stored.Signed
		s.Expires = stored.Expires.UTC()
		if !stored.Sending && s.State != "expired" {
			s.NextTry = stored.Due.UTC()
		}
	}
	switch {
	case s.State == "expired":
		s.Advice = causes[cloud.CauseExpired].advice
	case s.State == "owed" && len(s.Attempts) > 0:
		s.Advice = causes[s.Attempts[0].Cause].advice
	}
	return s, nil
}

func stateOf(r console.SubscriptionReport, now time.Time) string {
	switch {
	case r.State != nil && r.State.Expires.After(now) && r.State.Owed:
		return "owed"
	case r.State != nil && r.State.Expires.After(now):
		return "current"
	case r.State != nil:
		return "expired"
	case r.Pending != nil:
		return "pending"
	case r.Refusal != nil:
		return "refused"
	case len(r.Attempts) > 0 && r.Attempts[0].Status == http.StatusGone:
		return "gone"
	}
	return "unknown"
}
