package inbound

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"
	"strings"
)

// signatureHashes are the hashes of WebSub, section 7.1.1.
var signatureHashes = map[string]func() hash.Hash{
	"sha1":   sha1.New,
	"sha256": sha256.New,
	"sha384": sha512.New384,
	"sha512": sha512.New,
}

// IsValidSignature reports whether the value of an X-Hub-Signature header is the HMAC of body under secret.
func IsValidSignature(signature, secret string, body []byte) bool {
	method, digits, _ := strings.Cut(signature, "=")
	newHash, known := signatureHashes[strings.ToLower(method)]
	if !known {
		return false
	}
	sum, err := hex.DecodeString(digits)
	if err != nil {
		return false
	}
	mac := hmac.New(newHash, []byte(secret))
	mac.Write(body)
	return hmac.Equal(mac.Sum(nil), sum)
}
