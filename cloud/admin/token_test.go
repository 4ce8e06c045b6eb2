package admin_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
	"rsscloud/internal/archive"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/database"
	"rsscloud/internal/server"
)

func revoke(c *ct.Cloud, name string) {
	c.Beside(func(ctx context.Context, db database.Store) error {
		_, err := db.RevokeToken(ctx, name)
		return err
	})
}

// signIn returns a client with the cookie of a new sign-in.
func signIn(t *testing.T, c *ct.Cloud, token string) (*ct.Client, *http.Cookie) {
	t.Helper()
	reply := c.Staying().Post("/admin/signin", "token", " "+token+"\n").WantStatus(http.StatusSeeOther)
	cookie, err := http.ParseSetCookie(reply.Header.Get("Set-Cookie"))
	ct.Must(t, err)
	return c.Staying().With("Cookie", cookie.Name+"="+cookie.Value), cookie
}

func TestWrongRevokedOrOutOfScopeTokenChangesNothing(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	token := c.Token("ops", cloud.ScopeAdmin)
	reading := c.Token("viewer", cloud.ScopeRead)
	revoked := c.Token("gone", cloud.ScopeAdmin)
	op := c.Bearer(token)
	withheld := ct.NewFeed(t)
	r.OnNotify(ct.Answer(http.StatusBadGateway, ""))
	c.Publish(feed, "news")
	c.Announce(withheld.URL)
	op.Post("/api/admin/unlist", "url", withheld.URL).WantOK()
	op.Post("/api/admin/block", "target", "spam.test").WantOK()
	signedIn, _ := signIn(t, c, token)
	signedInToRead, _ := signIn(t, c, reading)
	signedInAndRevoked, _ := signIn(t, c, revoked)
	revoke(c, "gone")

	id := searchAll(t, op, "subscriptions")[0].ID
	state := func() string {
		c.Drain()
		return op.Get("/api/admin/feeds").Body + op.Get("/api/admin/subscriptions").Body + op.Get("/api/admin/blocks").Body
	}
	before := state()
	for who, tc := range map[string]struct {
		client *ct.Client
		status int
	}{
		"nobody":                   {c.Client, http.StatusUnauthorized},
		"a wrong token":            {c.Bearer(token + "A"), http.StatusUnauthorized},
		"a revoked token":          {c.Bearer(revoked), http.StatusUnauthorized},
		"a revoked sign-in":        {signedInAndRevoked, http.StatusUnauthorized},
		"a token to read":          {c.Bearer(reading), http.StatusForbidden},
		"a sign-in to read":        {signedInToRead, http.StatusForbidden},
		"another origin's form":    {signedIn.With("Origin", "http://other.test"), http.StatusForbidden},
		"a neighbouring subdomain": {signedIn.With("Sec-Fetch-Site", "same-site"), http.StatusForbidden},
	} {
		for action, fields := range map[string][]string{
			"block": {"target", "new.test"}, "unblock": {"target", "spam.test"}, "retry": {"id", id}, "remove": {"id", id},
			"unlist": {"url", feed.URL}, "relist": {"url", withheld.URL},
		} {
			tc.client.Post("/api/admin/"+action, fields...).WantStatus(tc.status)
			tc.client.Post("/admin/"+action, fields...)
			signedIn.Get("/admin/"+action, fields...) // a link changes nothing either
		}
		for _, page := range []string{"", "/feeds", "/subscriptions", "/blocks"} {
			if tc.status == http.StatusUnauthorized {
				tc.client.Get("/api/admin" + page).WantStatus(tc.status)
				ct.Equal(t, "where "+who+" is sent", tc.client.Staying().Get("/admin"+page).Header.Get("Location"), "/admin/signin")
			}
		}
		ct.Equal(t, "the state after "+who, state(), before)
	}
	page := signedInToRead.Get("/admin/subscriptions").WantOK()
	ct.Contains(t, page.Body, r.Callback)
	ct.Lacks(t, page.Body, "Remove")
	ct.Equal(t, "who else may read it", page.Header.Get("Access-Control-Allow-Origin"), "")
}

func TestSignInHasASafeCookieAndEnds(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.PublicURL = "https://hub.example/cloud" })
	token := c.Token("ops", cloud.ScopeAdmin)
	for _, refused := range []ct.Reply{
		c.Post("/admin/signin", "token", token[:20]).WantStatus(http.StatusUnauthorized),
		c.With("Origin", "https://other.test").Post("/admin/signin", "token", token).WantStatus(http.StatusForbidden),
	} {
		ct.Lacks(t, refused.Body, token[:20])
		ct.Equal(t, "the cookie of a refusal", refused.Header.Get("Set-Cookie"), "")
	}

	first, cookie := signIn(t, c, token)
	second, _ := signIn(t, c, token)
	ct.Equal(t, "the cookie", strings.TrimPrefix(cookie.String(), cookie.Name+"="+cookie.Value), "; Path=/cloud/; Max-Age=43200; HttpOnly; Secure; SameSite=Strict")
	c.Bearer(cookie.Value).Get("/api/admin").WantStatus(http.StatusUnauthorized)
	c.Restart()
	blocked := first.With("Origin", "https://hub.example").Post("/cloud/admin/block", "target", "spam.test")
	ct.Equal(t, "the page after a block", blocked.Header.Get("Location"), "/cloud/admin/blocks")

	first.Post("/admin/signout").WantStatus(http.StatusSeeOther)
	first.Get("/api/admin").WantStatus(http.StatusUnauthorized)
	second.Get("/api/admin").WantOK()
	c.Advance(admin.SignInLife)
	second.Get("/api/admin").WantStatus(http.StatusUnauthorized)

	var stored strings.Builder
	c.Beside(func(ctx context.Context, db database.Store) error { return archive.Write(ctx, &stored, db.Dump) })
	hash := sha256.Sum256([]byte(token))
	ct.Contains(t, stored.String(), base64.StdEncoding.EncodeToString(hash[:]))
	ct.Lacks(t, stored.String()+c.Log.String(), token[len("rsc_"):], cookie.Value)
}
