package outbound

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
)

func buffered(answer string) *bufio.Reader {
	in := bufio.NewReader(strings.NewReader(answer))
	_, _ = in.Peek(1)
	return in
}

var shortAnswers = []string{
	"HTTP/1.1 200 OK\r\nContent-Type: text/xml\r\nContent-Length: 2\r\n\r\nok",
	"HTTP/1.1 200 OK\r\nconnection: Keep-Alive\r\ncontent-length: 0\r\n\r\n",
	"HTTP/1.1 204 No Content\r\nDate: Sat, 02 Jan 2027 07:00:00 GMT\r\n\r\n",
}

func TestUsualAnswersAreShort(t *testing.T) {
	for _, answer := range shortAnswers {
		if new(shortAnswer).read(buffered(answer)) == nil { //nolint:bodyclose // it holds no connection
			t.Errorf("%q was left to net/http", answer)
		}
	}
}

func FuzzShortAnswerAgreesWithNetHTTP(f *testing.F) {
	for _, answer := range shortAnswers {
		f.Add(answer)
	}
	for _, header := range []string{
		"Connection: close", "Transfer-Encoding: chunked", "Content-Encoding: gzip", "Content-Length: 3", " folded: 1", "A: 1\nConnection: close",
	} {
		f.Add("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n" + header + "\r\n\r\nok")
	}
	f.Fuzz(func(t *testing.T, answer string) {
		in := buffered(answer)
		before := in.Buffered()
		got := new(shortAnswer).read(in) //nolint:bodyclose // it holds no connection
		if got == nil {
			if in.Buffered() != before {
				t.Fatal("it took bytes of an answer that it did not recognise")
			}
			return
		}
		want, err := http.ReadResponse(buffered(answer), nil)
		if err != nil {
			t.Fatalf("net/http refuses it: %v", err)
		}
		defer want.Body.Close()
		gotBody, _ := io.ReadAll(got.Body)
		wantBody, _ := io.ReadAll(want.Body)
		if got.StatusCode != want.StatusCode || string(gotBody) != string(wantBody) || want.Close || want.Header["Content-Encoding"] != nil {
			t.Errorf("got %d %q; net/http reads %+v with %q", got.StatusCode, gotBody, want, wantBody)
		}
	})
}
