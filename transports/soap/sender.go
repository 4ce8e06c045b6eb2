package soap

import (
	"strings"

	"rsscloud/cloud"
	"rsscloud/internal/uri"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/soapwire"
	"rsscloud/transports/outbound"
	"rsscloud/transports/rsscloud"
)

// A Sender notifies subscribers by calling their procedure with the feed's URL.
type Sender struct{ *rsscloud.RPCSender }

var _ cloud.Sender = (*Sender)(nil)

// NewSender returns a Sender for the cloud at publicURL, which has no final slash.
func NewSender(client *outbound.Client, publicURL string) *Sender {
	encoding := rsscloud.Encoding{ContentType: inbound.XML, Body: encodeNotification, SOAPAction: soapAction}
	codec := rsscloud.Codec{Name: "SOAP", Encoding: encoding, Decode: decodeReply}
	return &Sender{rsscloud.NewRPCSender(client, publicURL, codec)}
}

// encodeNotification names its argument url, as Radio requires.
func encodeNotification(procedure, feed string) ([]byte, error) {
	return soapwire.EncodeCall(procedure, soapwire.String("url", feed)), nil
}

func decodeReply(body []byte) (string, error) {
	response, err := soapwire.DecodeResponse(body, "") // An outbound.Reply keeps no headers.
	return response.Value(), err
}

// soapAction returns the callback's path in quotes, by which Radio finds the handler.
func soapAction(callback string) string {
	_, rest, _ := strings.Cut(callback, "://")
	rest, _, _ = strings.Cut(rest, "?")
	_, path, _ := strings.Cut(rest, "/")
	return `"/` + uri.Escape(path) + `"`
}
