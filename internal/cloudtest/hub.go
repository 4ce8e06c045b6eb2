package cloudtest

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"hash"
)

// Signature returns the X-Hub-Signature of a body. The method is "sha1" or "sha256".
func Signature(method, secret, body string) string {
	hashes := map[string]func() hash.Hash{"sha1": sha1.New, "sha256": sha256.New}
	mac := hmac.New(hashes[method], []byte(secret))
	mac.Write([]byte(body))
	return method + "=" + hex.EncodeToString(mac.Sum(nil))
}

// HubGet makes a GET request of the hub with this hub.mode, and any more of the query as names and values.
func HubGet(c *Client, mode string, query ...string) Reply {
	return c.Get("/websub", append([]string{"hub.mode", mode}, query...)...)
}
