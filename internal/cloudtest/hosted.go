package cloudtest

import (
	"net/http"
	"testing"

	"rsscloud/cloud"
	"rsscloud/internal/server"
)

// HostedPath is the path of the feed that StartHosting and PutHosted upload.
const HostedPath = "/hosted/ann.xml"

// HostToken adds a token that may upload the hosted feeds with these names, and returns its secret.
func HostToken(c *Cloud, name string, names cloud.Names) (secret string) {
	c.t.Helper()
	return c.addToken(cloud.Token{Name: name, Scope: cloud.ScopeHost, Names: names})
}

// Posts returns an RSS feed with one item for each title. The title is also the item's GUID.
func Posts(titles ...string) string {
	items := make([]string, len(titles))
	for i, title := range titles {
		items[i] = Item(title, title)
	}
	return RSS(items...)
}

// PutHosted uploads body as the feed at HostedPath.
func PutHosted(by *Client, body string) Reply { return by.Do(http.MethodPut, HostedPath, "", body) }

// StartHosting returns a cloud that hosts ann.xml with one post, and a client with its token.
func StartHosting(t *testing.T, options ...func(*server.Config)) (*Cloud, *Client) {
	c := StartFrozen(t, options...)
	ann := c.Bearer(HostToken(c, "ann", "ann.xml"))
	reply := PutHosted(ann, Posts("first")).WantStatus(http.StatusCreated)
	Equal(t, "Location", reply.Header.Get("Location"), c.Server.URL+HostedPath)
	return c, ann
}
