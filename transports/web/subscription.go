package web

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/console"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/rsscloud"
)

var callbackParam = param{"callback", "The whole callback URL.", required}

// A subscriptionState is what a subscriber may see of itself. It repeats neither the callback nor the secret.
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
func (s subscriptionState) Words() string { return protocolCount{Protocol: s.Protocol}.Words() }

// The callback is posted, so that it stays out of access logs and browser history.
func (h *Handler) subscriptionPage() page {
	return page{
		path: "/subscription", api: "/api/subscription", template: "subscription.html", form: true,
		post: does(h.subscriptionState, "A subscriber's own view of its subscription", feedParam, callbackParam),
	}
}

func (h *Handler) subscriptionState(r request) (subscriptionState, error) {
	report, err := h.core.Reports.Subscription(r.context(), r.form.Get("url"), r.form.Get("callback"))
	s := subscriptionState{URL: r.form.Get("url"), Version: report.Feed.Version, Attempts: newRecords(report.Attempts)}
	if p := report.Pending; p != nil {
		s.Pending = &pendingTest{p.Mode, p.Failures, p.Due.UTC()}
	}
	if refusal := report.Refusal; refusal != nil {
		s.Refusal = &refusedTest{refusal.At.UTC(), refusal.Why}
	}
	if standing := report.State; standing != nil {
		s.Protocol, s.Signed, s.Expires = standing.Protocol.String(), standing.Signed, standing.Expires.UTC()
		if !standing.Sending {
			s.NextTry = standing.Due.UTC()
		}
	}
	switch s.State = stateOf(report, h.core.Now()); {
	case s.State == "expired":
		s.Advice, s.NextTry = causes[cloud.CauseExpired].advice, time.Time{}
	case s.State == "owed" && len(s.Attempts) > 0:
		s.Advice = causes[s.Attempts[0].Cause].advice
	}
	return s, err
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

func (h *Handler) registerPage() page {
	return page{
		path: "/pleaseNotifyForm", api: "/api/register", template: "subscription.html", form: true,
		post: does(h.register, "Test a callback's consent, and subscribe it to a feed", feedParam, callbackParam,
			param{"protocol", "http-post (the default), xml-rpc, soap or websub.", optional},
			param{"procedure", "The method that xml-rpc and soap call.", optional}),
	}
}

func (h *Handler) register(r request) (subscriptionState, error) {
	topic, callback := r.form.Get("url"), r.form.Get("callback")
	_, err := cloud.ParseURL(callback)
	switch {
	case err != nil:
		err = cloud.Errorf(cloud.Invalid, "callback %v", err)
	case !slices.Contains([]string{"", "http-post", "xml-rpc", "soap", "websub"}, r.form.Get("protocol")):
		err = cloud.Errorf(cloud.Invalid, "protocol must be http-post, xml-rpc, soap or websub, and not %q", inbound.Clip(r.form.Get("protocol")))
	case r.form.Get("protocol") == cloud.WebSub.String():
		err = h.core.Hub.Confirm(r.context(), r.Caller, cloud.Intent{
			Subscription: cloud.Subscription{Topic: topic, Callback: callback, Protocol: cloud.WebSub, Hub: "/websub"}, Mode: cloud.Subscribe,
		})
	default:
		u, _ := url.Parse(callback) // it is valid
		result, malformed := h.config.Service.PleaseNotify(r.Call, rsscloud.Request{
			Domain: u.Scheme + "://" + u.Host, Path: u.RequestURI(), URLs: []string{topic},
			Protocol: r.form.Get("protocol"), Procedure: r.form.Get("procedure"),
		})
		err = cmp.Or(malformed, result.Err)
	}
	if err != nil {
		return subscriptionState{}, err
	}
	return h.subscriptionState(r)
}
