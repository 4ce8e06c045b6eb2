package web

import (
	"net/url"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/rsscloud"
)

func (h *Handler) registerPage() page {
	return page{
		path:      "/pleaseNotifyForm",
		apiPath:   "/api/register",
		templates: []string{"subscription.html"},
		isForm:    true,
		post: newAction(h.register, "Test a callback's consent, and subscribe it to a feed",
			feedParam,
			callbackParam,
			optionalParam("protocol", "http-post (the default), xml-rpc, soap or websub."),
			optionalParam("procedure", "The method that xml-rpc and soap call.")),
	}
}

func (h *Handler) register(r request) (subscriptionState, error) {
	if err := h.subscribe(r); err != nil {
		return subscriptionState{}, err
	}
	return h.subscriptionState(r)
}

// subscribe subscribes the form's callback to its feed, in the protocol that the form names.
func (h *Handler) subscribe(r request) error {
	topic := r.form.Get("url")
	callback := r.form.Get("callback")
	if _, err := cloud.ParseURL(callback); err != nil {
		return cloud.Errorf(cloud.Invalid, "callback %v", err)
	}
	switch protocol := r.form.Get("protocol"); protocol {
	case "websub":
		return h.subscribeWebSub(r, topic, callback)
	case "", "http-post", "xml-rpc", "soap":
		return h.subscribeRSSCloud(r, topic, callback, protocol)
	default:
		return cloud.Errorf(cloud.Invalid, "protocol must be http-post, xml-rpc, soap or websub, and not %q", inbound.Clip(protocol))
	}
}

func (h *Handler) subscribeWebSub(r request, topic, callback string) error {
	return h.core.Hub.Confirm(r.context(), r.Caller, cloud.Intent{
		Subscription: cloud.Subscription{Topic: topic, Callback: callback, Protocol: cloud.WebSub, Hub: "/websub"},
		Mode:         cloud.Subscribe,
	})
}

func (h *Handler) subscribeRSSCloud(r request, topic, callback, protocol string) error {
	u, err := url.Parse(callback)
	if err != nil {
		return cloud.Errorf(cloud.Invalid, "callback is not a valid URL")
	}
	result, err := h.config.Service.PleaseNotify(r.Call, rsscloud.Request{
		Domain:    u.Scheme + "://" + u.Host,
		Path:      u.RequestURI(),
		URLs:      []string{topic},
		Protocol:  protocol,
		Procedure: r.form.Get("procedure"),
	})
	if err != nil {
		return err
	}
	return result.Err
}
