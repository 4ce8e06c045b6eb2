package xmlrpc

import (
	"rsscloud/cloud"
	"rsscloud/transports/internal/xmlrpcwire"
	"rsscloud/transports/outbound"
	"rsscloud/transports/rsscloud"
)

// A Sender notifies subscribers by calling their procedure with the feed's URL.
type Sender struct{ *rsscloud.RPCSender }

var _ cloud.Sender = (*Sender)(nil)

// NewSender returns a Sender for the cloud at publicURL, which has no final slash.
func NewSender(client *outbound.Client, publicURL string) *Sender {
	encoding := rsscloud.Encoding{ContentType: xmlrpcwire.ContentType, Body: encodeNotification}
	codec := rsscloud.Codec{Name: "XML-RPC", Encoding: encoding, Decode: decodeReply}
	return &Sender{rsscloud.NewRPCSender(client, publicURL, codec)}
}

func encodeNotification(procedure, feed string) ([]byte, error) {
	return xmlrpcwire.EncodeCall(procedure, feed)
}

func decodeReply(body []byte) (string, error) {
	value, err := xmlrpcwire.DecodeResponse(body, "") // An outbound.Reply keeps no headers.
	return value.String(), err
}
