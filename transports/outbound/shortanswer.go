package outbound

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strconv"
)

// A shortAnswer is how subscribers usually answer: with 200 or 204, and a body of a stated length that arrives together
// with the head. Recognising that spares net/http's parser, which is a tenth of a notification's cost. Every other
// answer goes to that parser.
type shortAnswer struct {
	res  http.Response // it has no Header
	body shortBody
}

type shortBody struct{ io.LimitedReader }

func (*shortBody) Close() error { return nil }

var lineEnd = []byte("\r\n")

// read takes a short answer's head from what is already in the buffer. If the buffer holds anything else, it takes
// nothing and returns nil.
func (a *shortAnswer) read(in *bufio.Reader) *http.Response {
	buffered, _ := in.Peek(in.Buffered())
	line, rest, _ := bytes.Cut(buffered, lineEnd)
	status, length := http.StatusOK, -1
	switch string(line) {
	case "HTTP/1.1 200 OK":
	case "HTTP/1.1 204 No Content":
		status, length = http.StatusNoContent, 0
	default:
		return nil
	}
	for {
		var whole bool
		line, rest, whole = bytes.Cut(rest, lineEnd)
		if !whole {
			return nil
		}
		if len(line) == 0 {
			break
		}
		name, value, ok := plainHeader(line)
		switch {
		case !ok, is(name, "Transfer-Encoding"), is(name, "Content-Encoding"):
			return nil
		case is(name, "Connection") && !is(value, "keep-alive"):
			return nil
		case is(name, "Content-Length"):
			n, err := strconv.ParseUint(string(value), 10, 16)
			if err != nil || length >= 0 {
				return nil
			}
			length = int(n)
		}
	}
	if length != len(rest) {
		return nil
	}
	_, _ = in.Discard(len(buffered) - length)
	a.res = http.Response{StatusCode: status, ContentLength: int64(length), Body: http.NoBody}
	if length > 0 {
		a.body = shortBody{io.LimitedReader{R: in, N: int64(length)}}
		a.res.Body = &a.body
	}
	return &a.res
}

// plainHeader splits a header line that has only letters, digits and hyphens in its name and printable ASCII in its value.
func plainHeader(line []byte) (name, value []byte, ok bool) {
	name, value, ok = bytes.Cut(line, []byte(": "))
	for _, c := range name {
		ok = ok && (c == '-' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z')
	}
	for _, c := range value {
		ok = ok && ' ' <= c && c <= '~'
	}
	return name, value, ok && len(name) > 0
}

func is(text []byte, word string) bool {
	return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
}
