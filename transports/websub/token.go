package websub

import (
	"encoding/base64"
	"net/http"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
)

// authorise requires a token that may read the operator's pages, since those show the same subscriptions.
func (h *Handler) authorise(w http.ResponseWriter, call inbound.Call, form inbound.Form) error {
	token, found, err := h.core.Tokens.Find(call.Request.Context(), readToken(call.Request, form))
	switch {
	case err != nil:
		return err
	case !found:
		// Some HTTP clients send a password only once they are challenged for it.
		w.Header()["Www-Authenticate"] = []string{`Bearer realm="rsscloud"`, `Basic realm="rsscloud"`}
		return inbound.Errorf(http.StatusUnauthorized, "the token is missing, wrong or revoked; `rsscloud token add` makes one")
	case !token.Scope.Allows(cloud.ScopeRead):
		return cloud.Errorf(cloud.Forbidden, "the token %s has the scope %s, and this needs %s", token.Name, token.Scope, cloud.ScopeRead)
	}
	return nil
}

// readToken returns the bearer token, or else the token in Superfeedr's login:token pair, whose login is ignored.
func readToken(r *http.Request, form inbound.Form) string {
	if secret, ok := inbound.Bearer(r); ok {
		return secret
	}
	if _, secret, ok := r.BasicAuth(); ok {
		return secret
	}
	pair, _ := base64.StdEncoding.DecodeString(form.Get("authorization"))
	_, secret, _ := strings.Cut(string(pair), ":")
	return secret
}
