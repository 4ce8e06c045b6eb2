package outbound

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"

	"rsscloud/cloud"
	"rsscloud/transports/internal/httpreply"
	"rsscloud/transports/internal/httptime"
)

// The texts here are shown in public history, so none repeats what the other side sent or names an address.

func statusFailure(res *http.Response) *cloud.Failure {
	detail := "it answered " + statusText(res.StatusCode)
	switch {
	case httpreply.IsBotChallenge(res.StatusCode, res.Header):
		detail += ", with a firewall's challenge for bots"
	case res.StatusCode/100 == 2:
		detail += ", which does not carry the feed"
	}
	return &cloud.Failure{Cause: cloud.CauseStatus, Status: res.StatusCode, RetryAfter: httptime.RetryAfter(res.Header), Detail: detail}
}

func statusText(status int) string {
	return strings.TrimSpace(strconv.Itoa(status) + " " + http.StatusText(status))
}

func timedOut() *cloud.Failure {
	return cloud.Failf(cloud.CauseTimeout, "it timed out before its answer was complete")
}

// ioFailure describes an error in writing a request or reading its answer, on a connection that did not time out.
func ioFailure(err error) *cloud.Failure {
	if errors.Is(err, errBodyCutShort) {
		return cloud.Failf(cloud.CauseBroken, "it answered without taking the whole request")
	}
	for _, closed := range []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(err, closed) {
			return cloud.Failf(cloud.CauseBroken, "it closed the connection before its answer was complete")
		}
	}
	return cloud.Failf(cloud.CauseBroken, "its answer was not valid HTTP")
}

// socketFailure describes an error in connecting.
func socketFailure(err error) *cloud.Failure {
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return cloud.Failf(cloud.CauseUnreachable, "it refused the connection")
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return cloud.Failf(cloud.CauseInternal, "the cloud had no socket to spare")
	case errors.Is(err, syscall.ENETUNREACH), errors.Is(err, syscall.EHOSTUNREACH):
		return cloud.Failf(cloud.CauseUnreachable, "there is no route to it")
	}
	return cloud.Failf(cloud.CauseUnreachable, "it did not accept a connection in time")
}

// errProtocolsRefused is the failure of a handshake with a server that speaks none of the protocols that were offered.
var errProtocolsRefused = cloud.Failf(cloud.CauseTLS, "it speaks neither HTTP/1.1 nor HTTP/2")

// noApplicationProtocol is the alert of RFC 7301 section 3.2.
const noApplicationProtocol tls.AlertError = 120

func tlsFailure(err error) *cloud.Failure {
	why := "its TLS handshake failed"
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		why = "its TLS certificate is for another name"
	} else if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		why = "its TLS certificate is not signed by a known authority"
	} else if _, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		why = "its TLS certificate has expired or is not valid"
	} else if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		why = "it does not speak TLS on that port"
	} else if remote, ok := errors.AsType[*net.OpError](err); ok && remote.Err.Error() == noApplicationProtocol.Error() {
		// crypto/tls gives an alert that it received a private type, so only the text can be compared.
		return errProtocolsRefused
	}
	return &cloud.Failure{Cause: cloud.CauseTLS, Detail: why}
}
