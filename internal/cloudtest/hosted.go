package cloudtest

import (
	"context"
	"net/http"
	"testing"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
	"rsscloud/internal/database"
	"rsscloud/internal/server"
)

const HostedPath = "/hosted/ann.xml"

func HostToken(c *Cloud, name string, names cloud.Names) (secret string) {
	c.Beside(func(ctx context.Context, db database.Store) (err error) {
		secret, err = admin.AddToken(ctx, db, cloud.Token{Name: name, Scope: cloud.ScopeHost, Names: names})
		return err
	})
	return secret
}

func Posts(titles ...string) string {
	items := make([]string, len(titles))
	for i, title := range titles {
		items[i] = Item(title, title)
	}
	return RSS(items...)
}

func PutHosted(by *Client, body string) Reply { return by.Do(http.MethodPut, HostedPath, "", body) }

// StartHosting returns a cloud that hosts ann.xml with one post, and a client with its token.
func StartHosting(t *testing.T, options ...func(*server.Config)) (*Cloud, *Client) {
	c := StartFrozen(t, options...)
	ann := c.Bearer(HostToken(c, "ann", "ann.xml"))
	reply := PutHosted(ann, Posts("first")).WantStatus(http.StatusCreated)
	Equal(t, "Location", reply.Header.Get("Location"), c.Server.URL+HostedPath)
	return c, ann
}
