package web

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/memo"
	"rsscloud/transports/internal/inbound"
)

const (
	packedBytes = 16 << 20 // of memory for compressed copies

	// A reader holds the copy while it downloads, so it gets this long plus the time that the slowest needs.
	downloadGrace  = 10 * time.Second
	slowestPerByte = time.Second / (100 << 10)
)

// Copy serves the cloud's copy of a wanted feed.
func (h *Handler) Copy(w http.ResponseWriter, call inbound.Call) error {
	form, err := call.Form()
	if err != nil {
		return err
	}
	url, err := feedQuery(form)
	if err != nil {
		return err
	}
	return h.core.Contents.Copy(call.Request.Context(), url, func(c cloud.Copy) {
		w.Header().Set("X-Robots-Tag", "noindex")
		h.packer.serve(w, call.Request, url, c, h.core.Now())
	})
}

// A packer compresses each version of a feed once, for the whole crowd that a notification brings.
type packer struct{ cache *memo.Memo[version, []byte] }

type version struct{ url, tag string }

func newPacker() packer { return packer{memo.New[version, []byte](packedBytes)} }

func (p packer) serve(w http.ResponseWriter, r *http.Request, url string, c cloud.Copy, now time.Time) {
	header := w.Header()
	// These are a stranger's bytes under our name.
	header.Set("Content-Security-Policy", "sandbox")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-cache")
	header.Set("Vary", "Accept-Encoding")
	// The tag is weak because it stands for both the plain and the compressed bytes.
	header.Set("ETag", `W/"`+c.Tag+`"`)
	// A date counts whole seconds, so until its second is over it could also be that of the next version.
	dated := !c.Changed.IsZero() && now.Unix() > c.Changed.Unix()
	if dated {
		header.Set("Last-Modified", c.Changed.UTC().Format(http.TimeFormat))
	}
	if isCurrent(r, c, dated) {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	body, size := contentOf(c)
	if inbound.Preferred(r.Header["Accept-Encoding"], "gzip", "identity") == "gzip" {
		if packed, err := p.pack(version{url, c.Tag}, c); err == nil && packed != nil {
			body, size = bytes.NewReader(packed), len(packed)
			header.Set("Content-Encoding", "gzip")
		}
	}
	header.Set("Content-Type", cmp.Or(c.ContentType, "application/octet-stream"))
	header.Set("Content-Length", strconv.Itoa(size))
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(downloadGrace + time.Duration(size)*slowestPerByte))
	_, _ = io.Copy(w, body) // a reader that has left can be told nothing
}

func contentOf(c cloud.Copy) (body io.Reader, size int) {
	if c.Spilled != nil {
		return c.Spilled.Reader(), c.Spilled.Len()
	}
	return bytes.NewReader(c.Body), len(c.Body)
}

// isCurrent reports whether the reader already has this version (RFC 9110, section 13.2.2).
func isCurrent(r *http.Request, c cloud.Copy, dated bool) bool {
	if tags := strings.Join(r.Header["If-None-Match"], ","); tags != "" {
		return tags == "*" || strings.Contains(tags, `"`+c.Tag+`"`)
	}
	// Only our own date counts. A later one may be the origin's, or the reader's clock, and says nothing of this copy.
	since, err := http.ParseTime(r.Header.Get("If-Modified-Since"))
	return dated && err == nil && since.Unix() == c.Changed.Unix()
}

// pack returns nil for a copy that would take too much of the memory, which each slow reader could then hold.
func (p packer) pack(v version, c cloud.Copy) ([]byte, error) {
	return p.cache.Get(v, func() (_ []byte, _ int, err error) {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		for body, _ := contentOf(c); err == nil; {
			if _, err = io.CopyN(writer, body, 1<<20); packed.Len() > packedBytes/2 {
				return nil, len(v.url), nil
			}
		}
		if errors.Is(err, io.EOF) {
			err = writer.Close()
		}
		return bytes.Clone(packed.Bytes()), len(v.url) + packed.Len(), err // without the buffer's spare room
	})
}
