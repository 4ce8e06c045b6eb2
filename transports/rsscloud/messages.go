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

func registered(lease time.Duration) string {
	return "Thanks for the registration. It worked. When the resource updates we'll notify you. " +
		"Don't forget to re-register: your subscription will expire in " + inWords(lease) + ". Keep on truckin!"
}

func inWords(d time.Duration) string {
	unit, name := time.Second, "second"
	if d%time.Hour == 0 {
		unit, name = time.Hour, "hour"
	} else if d%time.Minute == 0 {
		unit, name = time.Minute, "minute"
	}
	if d != unit {
		name += "s"
	}
	return fmt.Sprintf("%.10g %s", float64(d)/float64(unit), name)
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

func unacceptable(format string, args ...any) error {
	return cloud.Errorf(cloud.Invalid, "Can't accept the subscription because %s.", fmt.Sprintf(format, args...))
}

func unsupported(protocol string) error {
	return cloud.Errorf(cloud.Invalid, "Can't accept the subscription because the protocol, <i>%s</i>, is unsupported. "+
		"Use http-post, https-post, xml-rpc or soap.", html.EscapeString(inbound.Clip(protocol)))
}

// reword puts one of the core's refusals, whose message is a bare cause, into a whole message.
func reword(err error, format string, args ...any) error {
	e := *cloud.AsError(err)
	e.Message = fmt.Sprintf(format, args...) + " Cause: " + e.Message + "."
	return &e
}

// feedRefused words the refusal of a "ping" or a "subscription" for one feed.
func feedRefused(what, url string, err error) error {
	if len(url) > cloud.MaxURL {
		url = inbound.Clip(url)
	}
	switch cloud.AsError(err).Code {
	case cloud.Invalid, cloud.Forbidden, cloud.Unreadable:
		return reword(err, "The %s was cancelled because there was an error reading the resource at URL %s.", what, url)
	default:
		return reword(err, "Can't accept the %s for the resource at URL %s.", what, url)
	}
}

func registrationRefused(callback string, err error) error {
	if cloud.AsError(err).Code == cloud.NoConsent {
		return reword(err, "%s The handler is %s.", handlerFailed, callback)
	}
	return reword(err, "Can't accept the subscription.")
}
