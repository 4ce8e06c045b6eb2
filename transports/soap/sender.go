package soap

import (
	"encoding/xml"
	"strings"

	"rsscloud/cloud"
	"rsscloud/internal/uri"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/outbound"
	"rsscloud/transports/rsscloud"
)

// A Sender notifies subscribers by calling their procedure with the feed's URL.
type Sender struct{ *rsscloud.RPCSender }

var _ cloud.Sender = (*Sender)(nil)

// NewSender returns a Sender for the cloud at publicURL, which has no final slash.
func NewSender(client *outbound.Client, publicURL string) *Sender {
	encoding := rsscloud.Encoding{ContentType: inbound.XML, Body: notification, SOAPAction: action}
	codec := rsscloud.Codec{Name: "SOAP", Encoding: encoding, Decode: DecodeResponse}
	return &Sender{rsscloud.NewRPCSender(client, publicURL, codec)}
}

// notification has the shape that Radio needs: no namespace, and an argument named url.
func notification(procedure, feed string) ([]byte, error) {
	return Encode(xml.Name{Local: procedure}, text("url", feed)), nil
}

// action is the callback's path, by which Radio finds the handler.
func action(callback string) string {
	_, rest, _ := strings.Cut(callback, "://")
	rest, _, _ = strings.Cut(rest, "?")
	_, path, _ := strings.Cut(rest, "/")
	return `"/` + uri.Escape(path) + `"`
}
