package gateway

import (
	"context"
	"io"
	"net/http"
	"path"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/hosting"
	"rsscloud/cloud/uplink"
	"rsscloud/transports/client"
	"rsscloud/transports/internal/inbound"
)

// A Handler serves the callbacks of a cloud's uplinks.
type Handler struct {
	uplinks     *uplink.Service
	checker     *check.Checker
	fatPings    *hosting.FatPings
	largePushes chan struct{} // holds one value for each large push that is in memory
}

// NewHandler returns a Handler that passes notifications to checker as pings, or to fatPings with their content.
func NewHandler(uplinks *uplink.Service, checker *check.Checker, fatPings *hosting.FatPings) *Handler {
	return &Handler{uplinks: uplinks, checker: checker, fatPings: fatPings, largePushes: make(chan struct{}, maxLargePushes)}
}

// Serve answers an upstream's call, whose body is still unread. A notification counts only as a ping, and the cloud
// fetches the feed itself, so an upstream can't forge its content. takePush has the one exception.
func (h *Handler) Serve(w http.ResponseWriter, call inbound.Call) error {
	r := call.Request
	u, err := h.uplinks.Find(r.Context(), path.Base(r.URL.Path))
	if err != nil {
		return err
	}
	taken, err := h.takePush(call, u)
	if err != nil {
		return err
	}
	if taken {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	if u.Protocol.Fat() {
		// A hub treats a closed connection as a failure, so its content is read and discarded.
		_, _ = io.CopyN(io.Discard, r.Body, cloud.DefaultMaxFeed)
		r = r.WithContext(r.Context()) // This makes a copy, since a handler must not change its request.
		r.Body = http.NoBody
	}
	receiver := client.Receiver{
		Find: func(*http.Request) (client.Subscription, client.Mode, error) {
			return subscription(u), requestedMode(u), nil
		},
		Verified: func(ctx context.Context, v client.Verification) error {
			return h.uplinks.Verified(ctx, u, cloud.Intent{Mode: v.Mode, Lease: v.Lease, Reason: v.Reason})
		},
		Notify: func(ctx context.Context, _ client.Notification) error {
			err := h.checker.PingFromUpstream(ctx, call.Caller, u.FeedURL)
			// Only a busy cloud may have lost the ping, so only then is the upstream told of a failure.
			if err != nil && cloud.AsError(err).Code == cloud.Busy {
				return err
			}
			return nil
		},
	}
	receiver.ServeHTTP(w, r)
	return nil
}

// requestedMode returns what this cloud has asked of the upstream, or "" if it has asked nothing.
func requestedMode(u cloud.Uplink) client.Mode {
	switch {
	case u.State == cloud.UplinkLeaving:
		return client.Unsubscribe
	case u.Token != "":
		return client.Subscribe
	}
	return ""
}
