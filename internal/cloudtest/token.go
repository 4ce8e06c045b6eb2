package cloudtest

import (
	"context"
	"errors"
	"net/http"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
	"rsscloud/internal/database"
)

// Token adds a token while the server runs, as `rsscloud token add` does, and returns its secret.
func (c *Cloud) Token(name string, scope cloud.Scope) (secret string) {
	c.t.Helper()
	return c.addToken(cloud.Token{Name: name, Scope: scope, Created: c.Now()})
}

func (c *Cloud) addToken(token cloud.Token) (secret string) {
	c.t.Helper()
	c.Beside(func(ctx context.Context, db database.Store) (err error) {
		secret, err = admin.AddToken(ctx, db, token)
		return err
	})
	return secret
}

// Beside opens the cloud's data a second time, as a command does while the server runs, and passes it to use.
func (c *Cloud) Beside(use func(context.Context, database.Store) error) {
	c.t.Helper()
	c.must("use the data beside the server", func(ctx context.Context) error {
		db, err := database.OpenShared(ctx, c.Config.Data)
		if err != nil {
			return err
		}
		return errors.Join(use(ctx, db), db.Close())
	})
}

// Bearer returns a client that sends a token.
func (c *Client) Bearer(token string) *Client { return c.With("Authorization", "Bearer "+token) }

// Staying returns a client that follows no redirect.
func (c *Client) Staying() *Client {
	other := *c
	client := *c.http
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	other.http = &client
	return &other
}
