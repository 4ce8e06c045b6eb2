package websub

import (
	"strings"

	"rsscloud/cloud"
)

// nameParameter rewords one of the core's errors so that it names the parameter at fault. feedParameter is the
// parameter that held the feed's URL.
func nameParameter(err error, feedParameter string) error {
	if startsWithParameter(err) {
		return prefixParameter(err)
	}
	e := *cloud.AsError(err)
	switch e.Code {
	case cloud.NoConsent:
		e.Message = "hub.callback did not confirm: " + e.Message
	case cloud.Invalid, cloud.Forbidden:
		e.Message = feedParameter + " is refused: " + e.Message
	}
	return &e
}

// prefixParameter puts "hub." before a message that starts with the core's name for a parameter. It returns other
// errors unchanged.
func prefixParameter(err error) error {
	if !startsWithParameter(err) {
		return err
	}
	e := *cloud.AsError(err)
	e.Message = "hub." + e.Message
	return &e
}

func startsWithParameter(err error) bool {
	word, _, _ := strings.Cut(cloud.AsError(err).Message, " ")
	return word == "topic" || word == "callback" || word == "url"
}

func invalid(format string, args ...any) error { return cloud.Errorf(cloud.Invalid, format, args...) }
