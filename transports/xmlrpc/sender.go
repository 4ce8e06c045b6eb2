package xmlrpc

import (
	"rsscloud/cloud"
	"rsscloud/transports/outbound"
	"rsscloud/transports/rsscloud"
)

// A Sender notifies subscribers by calling their procedure with the feed's URL.
type Sender struct{ *rsscloud.RPCSender }

var _ cloud.Sender = (*Sender)(nil)

// NewSender returns a Sender for the cloud at publicURL, which has no final slash.
func NewSender(client *outbound.Client, publicURL string) *Sender {
	// The specification asks for exactly this type, and some servers compare it whole.
	encoding := rsscloud.Encoding{ContentType: "text/xml", Body: notification}
	codec := rsscloud.Codec{Name: "XML-RPC", Encoding: encoding, Decode: answer}
	return &Sender{rsscloud.NewRPCSender(client, publicURL, codec)}
}

func notification(procedure, feed string) ([]byte, error) { return EncodeCall(procedure, feed) }

func answer(reply []byte) (string, error) {
	value, err := DecodeResponse(reply)
	return value.String(), err
}
