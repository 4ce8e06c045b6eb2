package outbound

import (
	"bufio"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"
)

const (
	maxHead = 64 << 10
	// A body up to this size is copied behind the head, so that one TLS record carries both.
	inlineBody = 2 << 10
	// A large body earns its time slice by slice, so a subscriber that has stopped reading does not hold it long.
	bodySlice = 512 << 10
)

// http1 is what an exchange needs to speak HTTP/1.1. Its buffers serve one exchange after another.
type http1 struct {
	head            []byte
	sent            bool
	sendErr         error
	sendIfQuietFunc func(fd uintptr) bool // the method as a value, which would otherwise be allocated for each request
	from            io.LimitedReader
	in              *bufio.Reader // reads from
	short           shortAnswer
}

var errSpokeFirst = errors.New("the server closed an idle connection, or sent something on it")

func (x *exchange) roundTripHTTP1(reused bool) error {
	x.from = io.LimitedReader{R: x.conn.Conn, N: maxHead}
	x.in.Reset(&x.from)
	if !reused {
		x.sendErr = x.send()
		return x.readHead()
	}
	x.sent = false
	if err := x.conn.raw.Read(x.sendIfQuietFunc); err != nil {
		return err
	}
	if !x.sent {
		return errSpokeFirst
	}
	return x.readHead()
}

// sendIfQuiet sends the request on a kept connection, unless the server has closed that or sent something while it
// was idle. RawConn.Read calls it, waits for the answer if it returns false, and then calls it again. So the look at
// the socket costs nothing: it replaces the read that would find that the answer is not there yet.
func (x *exchange) sendIfQuiet(fd uintptr) (done bool) {
	if x.sent || hasInput(fd) {
		return true
	}
	x.sent = true
	x.sendErr = x.send()
	return x.sendErr != nil
}

func (x *exchange) send() error {
	x.head = x.appendHead(x.head[:0])
	if x.spilled != nil {
		return x.sendSpilled()
	}
	if len(x.body) <= inlineBody {
		x.head = append(x.head, x.body...)
		_, err := x.conn.Write(x.head)
		return err
	}
	head := x.head
	for slice := range slices.Chunk(x.body, bodySlice) {
		x.conn.allow(timeFor(len(slice)))
		if _, err := (&net.Buffers{head, slice}).WriteTo(x.conn.Conn); err != nil {
			return err
		}
		head = nil
	}
	return nil
}

func (x *exchange) sendSpilled() error {
	_, err := x.conn.Write(x.head)
	body, piece := x.spilled.Reader(), make([]byte, min(x.spilled.Len(), 32<<10))
	for left := x.spilled.Len(); err == nil && left > 0; left -= bodySlice {
		x.conn.allow(timeFor(min(left, bodySlice)))
		// The wrapper hides the socket's ReadFrom, which would make a buffer of its own for each slice.
		_, err = io.CopyBuffer(struct{ io.Writer }{x.conn}, io.LimitReader(body, bodySlice), piece)
	}
	return err
}

func (x *exchange) appendHead(b []byte) []byte {
	b = append(b, x.method...)
	b = append(b, ' ')
	b = append(b, x.target()...)
	b = append(b, " HTTP/1.1\r\n"...)
	b = appendHeader(b, "Host", x.to.host)
	for _, h := range x.header {
		b = appendHeader(b, h.Name, h.Value)
	}
	if x.method != http.MethodGet {
		b = append(b, "Content-Length: "...)
		b = strconv.AppendInt(b, int64(x.bodySize()), 10)
		b = append(b, "\r\n"...)
	}
	return append(b, "\r\n"...)
}

func appendHeader(b []byte, name, value string) []byte {
	b = append(b, name...)
	b = append(b, ": "...)
	b = append(b, value...)
	return append(b, "\r\n"...)
}

// readHead reads up to the body of the final answer. It does so even after a failed write, because a server that
// refuses a large body says why, and then hangs up.
func (x *exchange) readHead() error {
	for {
		err := x.skipBlankLines()
		if err == nil {
			x.res, err = x.parseHead() //nolint:bodyclose // that would read it to its end; Close hangs up instead
		}
		switch {
		case err != nil:
			return errors.Join(x.sendErr, err)
		case x.res.StatusCode/100 == 1:
			continue
		case x.sendErr != nil && x.res.StatusCode/100 == 2:
			return x.sendErr
		case x.sendErr != nil:
			x.res.Close = true
		}
		x.from.N = math.MaxInt64
		return nil
	}
}

func (x *exchange) parseHead() (*http.Response, error) {
	if !x.needsHeader {
		if res := x.short.read(x.in); res != nil {
			return res, nil
		}
	}
	return http.ReadResponse(x.in, nil)
}

// skipBlankLines passes over the line ends that some servers send after an answer, and that can arrive late.
func (x *exchange) skipBlankLines() error {
	for {
		next, err := x.in.ReadByte()
		if err != nil {
			return err
		}
		if next != '\r' && next != '\n' {
			return x.in.UnreadByte()
		}
	}
}
