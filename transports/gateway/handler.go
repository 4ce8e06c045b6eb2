package gateway

import (
	"context"
	"io"
	"net/http"
	"path"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/uplink"
	"rsscloud/transports/client"
	"rsscloud/transports/internal/inbound"
)

// A Handler serves the callbacks of a cloud's uplinks.
type Handler struct {
	uplinks *uplink.Service
	checker *check.Checker
}

// NewHandler returns a Handler that passes notifications to checker as pings.
func NewHandler(uplinks *uplink.Service, checker *check.Checker) *Handler {
	return &Handler{uplinks: uplinks, checker: checker}
}

// Serve answers an upstream's call, whose body is still unread. A notification is a ping: the feed is judged by the
// cloud's own fetch, so no upstream can speak for it.
func (h *Handler) Serve(w http.ResponseWriter, call inbound.Call) error {
	r := call.Request
	u, err := h.uplinks.Find(r.Context(), path.Base(r.URL.Path))
	if err != nil {
		return err
	}
	var asked client.Mode
	switch {
	case u.State == cloud.UplinkLeaving:
		asked = client.Unsubscribe
	case u.Token != "":
		asked = client.Subscribe
	}
	if u.Protocol.Fat() {
		// A hub takes a hang-up for a failure, so its content is let in, and dropped as it comes.
		_, _ = io.CopyN(io.Discard, r.Body, cloud.DefaultMaxFeed)
		r = r.WithContext(r.Context())
		r.Body = http.NoBody
	}
	receiver := client.Receiver{
		Find: func(*http.Request) (client.Subscription, client.Mode, error) { return subscription(u), asked, nil },
		Verified: func(ctx context.Context, v client.Verification) error {
			return h.uplinks.Verified(ctx, u, cloud.Intent{Mode: v.Mode, Lease: v.Lease, Reason: v.Reason})
		},
		Notify: func(ctx context.Context, _ client.Notification) error {
			if err := h.checker.PingFromUpstream(ctx, call.Caller, u.FeedURL); err != nil && cloud.AsError(err).Code == cloud.Busy {
				return err // only then may the ping be lost
			}
			return nil
		},
	}
	receiver.ServeHTTP(w, r)
	return nil
}
