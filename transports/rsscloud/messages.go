package rsscloud

import (
	"fmt"
	"html"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
)

// Each message starts with the reference server's text for the same case, which clients may look for.

const (
	pinged        = "Thanks for the ping."
	handlerFailed = "The subscription was cancelled because the call failed when we tested the handler."
)

// registered returns the message for a registration that worked.
func registered(lease time.Duration) string {
	return "Thanks for the registration. It worked. When the resource updates we'll notify you. " +
		"Don't forget to re-register: your subscription will expire in " + durationInWords(lease) + ". Keep on truckin!"
}

// durationInWords writes d in the largest of hours, minutes and seconds that divides it.
func durationInWords(d time.Duration) string {
	switch {
	case d%time.Hour == 0:
		return quantity(d.Hours(), "hour")
	case d%time.Minute == 0:
		return quantity(d.Minutes(), "minute")
	default:
		return quantity(d.Seconds(), "second")
	}
}

func quantity(n float64, unit string) string {
	if n != 1 {
		unit += "s"
	}
	return fmt.Sprintf("%.10g %s", n, unit)
}

// Missing refuses a call that lacks these parameters.
func Missing(names ...string) error {
	return cloud.Errorf(cloud.Invalid, "The following parameters were missing from the request body: %s.", strings.Join(names, ", "))
}

// Undefined refuses a call to a method that the cloud does not have.
func Undefined(method string) error {
	return cloud.Errorf(cloud.Invalid, "Can't make the call because %q is not defined.", inbound.Clip(method))
}

// CheckCount refuses a call that has too few or too many arguments.
func CheckCount(method string, got, least, most int) error {
	if got < least {
		return cloud.Errorf(cloud.Invalid, "Can't call %q because there aren't enough parameters. It needs %d, and got %d.", method, least, got)
	}
	if got > most {
		return cloud.Errorf(cloud.Invalid, "Can't call %q because there are too many parameters. It takes %d, and got %d.", method, most, got)
	}
	return nil
}

func invalidSubscription(format string, args ...any) error {
	return cloud.Errorf(cloud.Invalid, "Can't accept the subscription because %s.", fmt.Sprintf(format, args...))
}

func unsupportedProtocol(protocol string) error {
	return cloud.Errorf(cloud.Invalid, "Can't accept the subscription because the protocol, <i>%s</i>, is unsupported. "+
		"Use http-post, https-post, xml-rpc or soap.", html.EscapeString(inbound.Clip(protocol)))
}

// withCause turns one of the core's refusals, whose message is only a cause, into a whole message that ends with it.
func withCause(err error, format string, args ...any) error {
	e := *cloud.AsError(err)
	e.Message = fmt.Sprintf(format, args...) + " Cause: " + e.Message + "."
	return &e
}

// feedRefused returns the refusal of a call for one feed. what is "ping" or "subscription".
func feedRefused(what, url string, err error) error {
	if len(url) > cloud.MaxURL {
		url = inbound.Clip(url)
	}
	switch cloud.AsError(err).Code {
	case cloud.Invalid, cloud.Forbidden, cloud.Unreadable:
		return withCause(err, "The %s was cancelled because there was an error reading the resource at URL %s.", what, url)
	default:
		return withCause(err, "Can't accept the %s for the resource at URL %s.", what, url)
	}
}

func registrationRefused(callback string, err error) error {
	if cloud.AsError(err).Code == cloud.NoConsent {
		return withCause(err, "%s The handler is %s.", handlerFailed, callback)
	}
	return withCause(err, "Can't accept the subscription.")
}
