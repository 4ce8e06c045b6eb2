package gateway

import (
	"bytes"
	"io"
	"net/http"

	"rsscloud/cloud"
	"rsscloud/transports/client"
	"rsscloud/transports/internal/inbound"
)

// Anyone can be the hub of a feed of their own, so only maxLargePushes pushes larger than smallPush are in memory at once.
const (
	smallPush      = 32 << 10
	maxPush        = 8 << 20
	maxLargePushes = 4
)

// takePush takes the content of a hub's notification if the feed has no entries of its own and the signature is right.
// It reports false for any other call, of whose body it may have read some.
//
// Content with a missing or wrong signature is ignored (WebSub section 7.1.2). The hub gets the usual answer all the
// same, so that a forger learns nothing.
func (h *Handler) takePush(call inbound.Call, u cloud.Uplink) (taken bool, err error) {
	r := call.Request
	signature := r.Header.Get("X-Hub-Signature")
	if r.Method != http.MethodPost || requestedMode(u) != client.Subscribe || u.Secret == "" || signature == "" {
		return false, nil
	}
	needed, err := h.fatPings.NeedsPushes(r.Context(), u.FeedURL)
	if err != nil || !needed {
		return false, err
	}

	var body bytes.Buffer
	if err := readUpTo(&body, r.Body, smallPush); err != nil {
		return false, err
	}
	if body.Len() > smallPush {
		select {
		case h.largePushes <- struct{}{}:
			defer func() { <-h.largePushes }()
		default:
			return false, cloud.Errorf(cloud.Busy, "the cloud is at its limit of %d large pushes at once; try again in a moment", maxLargePushes)
		}
		if err := readUpTo(&body, r.Body, maxPush); err != nil {
			return false, err
		}
	}
	// A push that is too large is still a ping, since the feed may have got its entries after all.
	if body.Len() > maxPush || !inbound.IsValidSignature(signature, u.Secret, body.Bytes()) {
		return false, nil
	}
	return h.fatPings.TakePush(r.Context(), call.Caller, u.FeedURL, body.Bytes(), call.ContentType())
}

// readUpTo reads until the body ends or the buffer is one byte over the limit.
func readUpTo(buffer *bytes.Buffer, body io.Reader, limit int) error {
	_, err := buffer.ReadFrom(io.LimitReader(body, int64(limit+1-buffer.Len())))
	if err != nil {
		return inbound.Errorf(http.StatusBadRequest, "the notification's body was cut short, or came too slowly")
	}
	return nil
}
