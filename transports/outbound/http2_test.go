package outbound

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"rsscloud/cloud"
)

// newHTTP2Peer serves HTTP/2 over TLS. setUp decides what it does about HTTP/1.1.
func newHTTP2Peer(t *testing.T, handler http.HandlerFunc, setUp func(*http.Server)) (url string, trust *tls.Config, opened *atomic.Int64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	root := newRoot(t, year)
	opened = new(atomic.Int64)
	server := &http.Server{
		Handler:   handler,
		ErrorLog:  log.New(io.Discard, "", 0),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{*root.issue(t, siteName, year).chain()}},
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				opened.Add(1)
			}
		},
	}
	setUp(server)
	go func() { _ = server.ServeTLS(listener, "", "") }()
	t.Cleanup(func() { server.Close() })
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	trust, _ = root.trust()
	return "https://" + siteName + ":" + port, trust, opened
}

func hangUpOnHTTP1(s *http.Server) {
	s.Protocols = new(http.Protocols)
	s.Protocols.SetHTTP2(true)
}

func alertOnHTTP1(s *http.Server) {
	// Go's server overlooks a mismatch if it lists h2, so this one lists it only to those who offer it.
	refusing := &tls.Config{Certificates: s.TLSConfig.Certificates, NextProtos: []string{"other"}}
	s.TLSConfig.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if len(hello.SupportedProtos) == 1 {
			return refusing, nil
		}
		return nil, nil
	}
}

func describeRequest(w http.ResponseWriter, r *http.Request) {
	size, _ := io.Copy(io.Discard, r.Body)
	fmt.Fprint(w, r.Proto, " ", r.RequestURI, " ", size)
}

func TestServerThatSpeaksOnlyHTTP2IsReached(t *testing.T) {
	for name, setUp := range map[string]func(*http.Server){
		"it hangs up":       hangUpOnHTTP1,
		"it sends an alert": alertOnHTTP1,
		"it answers 505": func(s *http.Server) {
			s.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.ProtoMajor == 1 {
					w.WriteHeader(http.StatusHTTPVersionNotSupported)
				}
				describeRequest(w, r)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			url, trust, opened := newHTTP2Peer(t, describeRequest, setUp)
			c := newClient(t, Config{TLS: trust})
			wantBody(t, c, url+"//a%2Fb?q=é", "HTTP/2.0 //a%2Fb?q=%C3%A9 0")
			reply, err := c.Call(t.Context(), Request{Method: http.MethodPost, URL: url, Body: bytes.Repeat([]byte("x"), 3<<20)})
			if err != nil || string(reply.Body) != "HTTP/2.0 / 3145728" {
				t.Errorf("got %q, %v", reply.Body, err)
			}
			c.pool.close()
			wantBody(t, c, url, "HTTP/2.0 / 0")
			if n := opened.Load(); n != 3 {
				t.Errorf("%d connections, want one that was refused, one that was kept, and one that began with HTTP/2", n)
			}
		})
	}
}

func TestServerThatSpeaksBothGetsHTTP1(t *testing.T) {
	url, trust, _ := newHTTP2Peer(t, describeRequest, func(*http.Server) {})
	wantBody(t, newClient(t, Config{TLS: trust}), url, "HTTP/1.1 / 0")
}

func TestSilenceOverHTTP2EndsAtTheTimeout(t *testing.T) {
	silence := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	url, trust, _ := newHTTP2Peer(t, silence, hangUpOnHTTP1)
	c := newClient(t, Config{TLS: trust})
	c.timeout = 400 * time.Millisecond // connecting keeps its usual time
	_, err := fetch(t, c, url)
	wantFailure(t, err, cloud.CauseTimeout, "timed out")
}

func TestEarlySuccessOverHTTP2CountsOnlyWithTheWholeBody(t *testing.T) {
	const size = 8 << 20 // more than the server's window
	received := make(chan int64, 1)
	url, trust, _ := newHTTP2Peer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/refuses" {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		_ = http.NewResponseController(w).Flush()
		if r.URL.Path == "/reads" {
			n, _ := io.Copy(io.Discard, r.Body)
			received <- n
		}
	}, hangUpOnHTTP1)
	c := newClient(t, Config{TLS: trust})
	post := func(path string) error {
		_, err := c.Call(t.Context(), Request{Method: http.MethodPost, URL: url + path, Body: make([]byte, size)})
		return err
	}
	if err := post("/reads"); err != nil {
		t.Fatal(err)
	}
	if n := <-received; n != size {
		t.Errorf("the server got %d bytes, want %d", n, size)
	}
	wantFailure(t, post("/ignores"), cloud.CauseBroken, "whole request")
	wantFailure(t, post("/refuses"), cloud.CauseStatus, "413")
}

func TestServerThatRefusesHTTP1IsBlamedForItsRealFault(t *testing.T) {
	url, _, _ := newHTTP2Peer(t, describeRequest, alertOnHTTP1)
	otherRoot, _ := newRoot(t, year).trust()
	_, err := fetch(t, newClient(t, Config{TLS: otherRoot}), url)
	wantFailure(t, err, cloud.CauseTLS, "known authority")
}
