package client

import (
	"strings"

	"rsscloud/cloud"
	"rsscloud/track"
)

// TrackURL returns the feed of a query at the rsscloud server with this public URL. It can be fetched, subscribed to in
// any protocol, or followed on a stream. An error in the terms is a *track.SyntaxError.
func TrackURL(publicURL string, p track.Parameters) (string, error) {
	q, err := track.New(p)
	if err != nil {
		return "", err
	}
	return strings.TrimSuffix(publicURL, "/") + cloud.TrackPath + "?" + q.Encode(), nil
}
