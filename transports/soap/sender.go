package soap

import (
	"encoding/xml"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/uri"
	"rsscloud/transports/outbound"
	"rsscloud/transports/rsscloud"
)

// A Sender notifies subscribers by calling their procedure with the feed's URL.
type Sender struct{ *rsscloud.RPCSender }

var _ cloud.Sender = (*Sender)(nil)

// NewSender returns a Sender for the cloud at publicURL, which has no final slash.
func NewSender(client *outbound.Client, publicURL string) *Sender {
	codec := rsscloud.Codec{Name: "SOAP", Encode: notification, Decode: DecodeResponse}
	return &Sender{rsscloud.NewRPCSender(client, publicURL, codec)}
}

// notification has the shape that Radio needs: no namespace, an argument named url, and the path as SOAPAction.
func notification(sub cloud.Subscription) (rsscloud.Message, error) {
	_, rest, _ := strings.Cut(sub.Callback, "://")
	rest, _, _ = strings.Cut(rest, "?")
	_, path, _ := strings.Cut(rest, "/")
	return rsscloud.Message{
		Body:        Encode(xml.Name{Local: sub.Procedure}, text("url", sub.Topic)),
		ContentType: inbound.XML,
		SOAPAction:  `"/` + uri.Escape(path) + `"`,
	}, nil
}
