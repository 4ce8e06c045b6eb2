package inbound

import (
	"net/http"
	"strings"
)

// Bearer returns the token in a request's Authorization header (RFC 6750 section 2.1).
func Bearer(r *http.Request) (secret string, ok bool) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", false
	}
	return strings.TrimSpace(secret), true
}
