package web

import (
	"net/http"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
	"rsscloud/transports/internal/inbound"
)

const (
	signInPath   = "/admin/signin"
	signInCookie = "rsscloud_sign_in"
)

// operator returns who is calling, by a bearer token or else by the cookie of a sign-in, if its scope is enough.
func (h *Handler) operator(r request, needed cloud.Scope) (op cloud.Operator, err error) {
	found := false
	if secret, ok := inbound.Bearer(r.Request); ok {
		op.Token, found, err = h.core.Tokens.Find(r.context(), secret)
	} else if cookie, missing := r.Request.Cookie(signInCookie); missing == nil {
		if err = h.sameOrigin(r); err == nil {
			op.Token, found, err = h.core.Tokens.SignedIn(r.context(), cookie.Value)
		}
	}
	op.Addr = r.Caller.Addr
	if err != nil {
		return op, err
	}
	return op, allow(r, op.Token, found, needed)
}

func allow(r request, t cloud.Token, found bool, needed cloud.Scope) error {
	if !found {
		r.header.Set("WWW-Authenticate", `Bearer realm="rsscloud"`) // RFC 6750 section 3
		return inbound.Errorf(http.StatusUnauthorized, "the token is missing, wrong or revoked, or the sign-in has ended; `rsscloud token add` makes a token")
	}
	if !t.Scope.Allows(needed) {
		return cloud.Errorf(cloud.Forbidden, "the token %s has the scope %s, and this needs %s", t.Name, t.Scope, needed)
	}
	return nil
}

// sameOrigin refuses a POST that another origin's page made the browser send. SameSite alone would let in a
// neighbouring subdomain or port.
func (h *Handler) sameOrigin(r request) error {
	protection := http.NewCrossOriginProtection()
	// A proxy may rewrite Host, which is all that Origin can be compared with over plain HTTP.
	_ = protection.AddTrustedOrigin(cloud.Origin(h.config.PublicURL)) // if it is none, it is not trusted
	if protection.Check(r.Request) != nil {
		return cloud.Errorf(cloud.Forbidden, "the form was sent from another site's page, or from an address that is not the cloud's --public-url")
	}
	return nil
}

func (h *Handler) signIn(r request) (done, error) {
	if err := h.sameOrigin(r); err != nil {
		return done{}, err
	}
	secret := r.form.Get("token")
	token, found, err := h.core.Tokens.Find(r.context(), secret)
	if err == nil {
		err = allow(r, token, found, cloud.ScopeRead)
	}
	if err != nil {
		return done{}, err
	}
	key, err := h.core.Tokens.SignIn(r.context(), cloud.Operator{Token: token, Addr: r.Caller.Addr}, secret)
	if err == nil {
		h.setSignIn(r, key, admin.SignInLife)
	}
	return done{next: "/admin"}, err
}

func (h *Handler) signOut(r request) (done, error) {
	err := h.sameOrigin(r)
	if _, refusal := h.operator(r, cloud.ScopeRead); refusal == nil { // a stranger's cookie is worth no commit
		if cookie, missing := r.Request.Cookie(signInCookie); missing == nil {
			err = h.core.Tokens.SignOut(r.context(), cookie.Value)
		}
	}
	if err == nil {
		h.setSignIn(r, "", -time.Second)
	}
	return done{next: signInPath}, err
}

func (h *Handler) setSignIn(r request, key string, life time.Duration) {
	cookie := http.Cookie{
		Name: signInCookie, Value: key, Path: h.prefix + "/", MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.Request.TLS != nil || strings.HasPrefix(h.config.PublicURL, "https:"),
	}
	r.header.Add("Set-Cookie", cookie.String())
}
