package cloud

import (
	"encoding/hex"
	"io"
	"time"

	"github.com/zeebo/xxh3"
)

// A Copy is a feed's body as the cloud serves it.
type Copy struct {
	Body        []byte
	Spilled     SpilledBody // if set, it replaces Body
	ContentType string
	Tag         string // from ETag
	Changed     time.Time
}

// ETag returns a text that changes whenever the body does.
func ETag(body io.Reader) string {
	hash := xxh3.New()
	_, _ = io.Copy(hash, body) // a body that can't be read can't be served either
	sum := hash.Sum128().Bytes()
	return hex.EncodeToString(sum[:])
}
