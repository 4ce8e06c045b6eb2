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

func (h *Handler) signInPage() page {
	return page{
		path:      signInPath,
		templates: []string{"admin_signin.html"},
		private:   true,
		isForm:    true,
		post:      newAction(h.signIn, "", param{name: "token"}),
	}
}

func (h *Handler) signOutPage() page {
	return page{
		path:      "/admin/signout",
		templates: []string{errorTemplate},
		private:   true,
		post:      newAction(h.signOut, ""),
	}
}

// authorize returns the operator who made a request, or an error unless their token has the needed scope.
func (h *Handler) authorize(r request, needed cloud.Scope) (cloud.Operator, error) {
	token, found, err := h.findToken(r)
	if err != nil {
		return cloud.Operator{}, err
	}
	if err := checkToken(r, token, found, needed); err != nil {
		return cloud.Operator{}, err
	}
	return cloud.Operator{Token: token, Addr: r.Caller.Addr}, nil
}

// findToken looks up the request's bearer token or, if it has none, the token behind its sign-in cookie.
func (h *Handler) findToken(r request) (token cloud.Token, found bool, err error) {
	if secret, ok := inbound.Bearer(r.Request); ok {
		return h.core.Tokens.Find(r.context(), secret)
	}
	key, ok := signInKey(r)
	if !ok {
		return cloud.Token{}, false, nil
	}
	if err := h.checkSameOrigin(r); err != nil {
		return cloud.Token{}, false, err
	}
	return h.core.Tokens.SignedIn(r.context(), key)
}

// signInKey returns the value of the request's sign-in cookie, if it has one.
func signInKey(r request) (key string, ok bool) {
	cookie, err := r.Request.Cookie(signInCookie)
	if err != nil {
		return "", false
	}
	return cookie.Value, true
}

// askForToken sets the header that must accompany a 401 response (RFC 6750 section 3).
func askForToken(header http.Header) {
	header.Set("WWW-Authenticate", `Bearer realm="rsscloud"`)
}

// checkToken returns an error unless a token was found and has the needed scope.
func checkToken(r request, t cloud.Token, found bool, needed cloud.Scope) error {
	if !found {
		askForToken(r.replyHeader)
		return inbound.Errorf(http.StatusUnauthorized, "the token is missing, wrong or revoked, or the sign-in has ended; `rsscloud token add` makes a token")
	}
	if !t.Scope.Allows(needed) {
		return cloud.Errorf(cloud.Forbidden, "the token %s has the scope %s, and this needs %s", t.Name, t.Scope, needed)
	}
	return nil
}

// checkSameOrigin refuses a POST that another origin's page made the browser send. The cookie's SameSite attribute is
// not enough, because it admits other subdomains and ports of the same site.
func (h *Handler) checkSameOrigin(r request) error {
	protection := http.NewCrossOriginProtection()
	// Over plain HTTP, Origin can only be compared with Host, and a proxy may have rewritten Host. So the public URL is
	// trusted too. If that is not a valid origin, nothing more is trusted.
	_ = protection.AddTrustedOrigin(cloud.Origin(h.config.PublicURL))
	if protection.Check(r.Request) != nil {
		return cloud.Errorf(cloud.Forbidden, "the form was sent from another site's page, or from an address that is not the cloud's --public-url")
	}
	return nil
}

func (h *Handler) signIn(r request) (done, error) {
	if err := h.checkSameOrigin(r); err != nil {
		return done{}, err
	}
	secret := r.form.Get("token")
	token, found, err := h.core.Tokens.Find(r.context(), secret)
	if err != nil {
		return done{}, err
	}
	if err := checkToken(r, token, found, cloud.ScopeRead); err != nil {
		return done{}, err
	}
	key, err := h.core.Tokens.SignIn(r.context(), cloud.Operator{Token: token, Addr: r.Caller.Addr}, secret)
	if err != nil {
		return done{}, err
	}
	h.setSignInCookie(r, key, admin.SignInLife)
	return done{nextPath: "/admin"}, nil
}

func (h *Handler) signOut(r request) (done, error) {
	_, refusal := h.authorize(r, cloud.ScopeRead)
	key, hasCookie := signInKey(r)
	if refusal == nil && hasCookie {
		if err := h.core.Tokens.SignOut(r.context(), key); err != nil {
			return done{}, err
		}
	} else {
		// There is no valid sign-in to end, so the cookie is only cleared. An anonymous caller must not cause a commit.
		if err := h.checkSameOrigin(r); err != nil {
			return done{}, err
		}
	}
	h.setSignInCookie(r, "", -time.Second)
	return done{nextPath: signInPath}, nil
}

// setSignInCookie sets the cookie in the reply. A negative lifetime deletes it.
func (h *Handler) setSignInCookie(r request, key string, lifetime time.Duration) {
	cookie := http.Cookie{
		Name:     signInCookie,
		Value:    key,
		Path:     h.prefix + "/",
		MaxAge:   int(lifetime.Seconds()),
		HttpOnly: true,
		SameSite: http.SameSiteStrictMode,
		Secure:   r.Request.TLS != nil || strings.HasPrefix(h.config.PublicURL, "https:"),
	}
	r.replyHeader.Add("Set-Cookie", cookie.String())
}
