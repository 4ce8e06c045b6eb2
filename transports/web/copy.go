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
	gzipCacheBytes = 16 << 20
	// maxGzipBytes is the size of the largest compressed copy. Each slow reader could hold one in memory.
	maxGzipBytes   = gzipCacheBytes / 2
	gzipChunkBytes = 1 << 20

	// A reader keeps the copy in memory while it downloads, so its time is limited. It gets downloadGrace, plus the time
	// that the download takes at 100 KiB a second.
	downloadGrace       = 10 * time.Second
	downloadTimePerByte = time.Second / (100 << 10)
)

// Copy serves the cloud's copy of a wanted feed.
func (h *Handler) Copy(w http.ResponseWriter, call inbound.Call) error {
	form, err := call.Form()
	if err != nil {
		return err
	}
	url, err := readFeedURL(form)
	if err != nil {
		return err
	}
	return h.core.Contents.Copy(call.Request.Context(), url, func(c cloud.Copy) {
		w.Header().Set("X-Robots-Tag", "noindex")
		h.copies.serve(w, call.Request, url, c, h.core.Now())
	})
}

// A copyServer writes copies of feeds as HTTP responses. It compresses each version of a feed only once, because a
// notification makes many readers ask for the same version together.
type copyServer struct {
	gzipped *memo.Memo[copyKey, []byte]
}

// A copyKey identifies one version of a feed.
type copyKey struct{ url, tag string }

func newCopyServer() copyServer {
	return copyServer{gzipped: memo.New[copyKey, []byte](gzipCacheBytes)}
}

func (s copyServer) serve(w http.ResponseWriter, r *http.Request, url string, c cloud.Copy, now time.Time) {
	header := w.Header()
	// The body is someone else's content, so a browser must not run it as a page of the cloud's origin.
	header.Set("Content-Security-Policy", "sandbox")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-cache")
	header.Set("Vary", "Accept-Encoding")
	// The tag is weak because it stands for both the plain and the compressed bytes.
	header.Set("ETag", `W/"`+c.Tag+`"`)
	// An HTTP date counts whole seconds. Until the second of the change is over, the next version could get the same date.
	hasDate := !c.Changed.IsZero() && now.Unix() > c.Changed.Unix()
	if hasDate {
		header.Set("Last-Modified", c.Changed.UTC().Format(http.TimeFormat))
	}
	if isNotModified(r, c, hasDate) {
		w.WriteHeader(http.StatusNotModified)
		return
	}

	body, size := contentOf(c)
	if inbound.Preferred(r.Header["Accept-Encoding"], "gzip", "identity") == "gzip" {
		compressed, err := s.compressOnce(url, c)
		if err == nil && compressed != nil {
			body = bytes.NewReader(compressed)
			size = len(compressed)
			header.Set("Content-Encoding", "gzip")
		}
	}
	header.Set("Content-Type", cmp.Or(c.ContentType, "application/octet-stream"))
	header.Set("Content-Length", strconv.Itoa(size))
	deadline := time.Now().Add(downloadGrace + time.Duration(size)*downloadTimePerByte)
	_ = http.NewResponseController(w).SetWriteDeadline(deadline)
	_, _ = io.Copy(w, body) // the response has begun, so an error can no longer be reported
}

// setDiscoveryLinks sets the Link header by which WebSub subscribers find a feed's hub and topic.
func setDiscoveryLinks(header http.Header, hub, self string) {
	header.Set("Link", "<"+hub+`>; rel="hub", <`+self+`>; rel="self"`)
}

func contentOf(c cloud.Copy) (body io.Reader, size int) {
	if c.Spilled != nil {
		return c.Spilled.Reader(), c.Spilled.Len()
	}
	return bytes.NewReader(c.Body), len(c.Body)
}

// isNotModified reports whether the reader already has this version (RFC 9110, section 13.2.2).
func isNotModified(r *http.Request, c cloud.Copy, hasDate bool) bool {
	if tags := strings.Join(r.Header["If-None-Match"], ","); tags != "" {
		return tags == "*" || strings.Contains(tags, `"`+c.Tag+`"`)
	}
	// Only the exact date that the cloud sent counts. A later date may come from the feed's origin or from the reader's
	// clock, and says nothing about this copy.
	since, err := http.ParseTime(r.Header.Get("If-Modified-Since"))
	return hasDate && err == nil && since.Unix() == c.Changed.Unix()
}

// compressOnce is compress, with the result cached for each version of a feed.
func (s copyServer) compressOnce(url string, c cloud.Copy) ([]byte, error) {
	return s.gzipped.Get(copyKey{url: url, tag: c.Tag}, func() ([]byte, int, error) {
		compressed, err := compress(c)
		return compressed, len(url) + len(compressed), err
	})
}

// compress returns the body of a copy in gzip format, or nil as soon as the output grows past maxGzipBytes.
func compress(c cloud.Copy) ([]byte, error) {
	body, _ := contentOf(c)
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	for {
		_, err := io.CopyN(writer, body, gzipChunkBytes)
		if out.Len() > maxGzipBytes {
			return nil, nil
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	// The clone leaves out the buffer's spare capacity, which the cache would otherwise keep.
	return bytes.Clone(out.Bytes()), nil
}
