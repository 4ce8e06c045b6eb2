package rsscloud

import (
	"fmt"
	"net/url"
	"strings"

	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/rpc"
)

// minTokenLength is the length from which a part of a callback's URL could be a secret token.
const minTokenLength = 8

// DescribeFault describes a fault that came from callback, in words that a feed's public history can show.
func DescribeFault(fault *rpc.Fault, callback string) string {
	return fmt.Sprintf("the fault %q", Redact(fault.Code+": "+fault.Message, callback))
}

// Redact makes a server's message safe to show in a feed's public history. Servers quote the request, so Redact takes
// out the callback's path and query, and any part of them that is long enough to be a token.
func Redact(text, callback string) string {
	for _, secret := range secretsOf(callback) {
		if len(secret) > 1 {
			text = strings.ReplaceAll(text, secret, "*")
		}
	}
	return inbound.Clip(text)
}

// secretsOf returns the whole path and query, both escaped and unescaped, followed by their longer parts.
func secretsOf(callback string) []string {
	u, err := url.Parse(callback)
	if err != nil {
		return nil
	}
	query, _ := url.QueryUnescape(u.RawQuery)
	secrets := []string{u.EscapedPath(), u.Path, u.RawQuery, query}
	isSeparator := func(r rune) bool { return strings.ContainsRune("/&=;", r) }
	for part := range strings.FieldsFuncSeq(strings.Join(secrets, "/"), isSeparator) {
		if len(part) >= minTokenLength {
			secrets = append(secrets, part)
		}
	}
	return secrets
}
