package web

import (
	"strconv"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
)

// A param describes one parameter of an action. An action receives only the parameters that it declares, so none can be
// missing from the API's description.
type param struct {
	name        string
	description string
	required    bool
}

func requiredParam(name, description string) param {
	return param{name: name, description: description, required: true}
}

func optionalParam(name, description string) param {
	return param{name: name, description: description}
}

var feedParam = requiredParam("url", "The feed's URL.")

// readFeedURL returns the url parameter, which must be present.
func readFeedURL(form inbound.Form) (string, error) {
	url := form.Get("url")
	if url == "" {
		return "", cloud.Errorf(cloud.Invalid, "url is missing; give the feed's URL, percent-encoded")
	}
	return url, nil
}

// readLimit returns the limit parameter, or defaultLimit if it is absent.
func readLimit(form inbound.Form, defaultLimit, maxLimit int) (int, error) {
	text := form.Get("limit")
	if text == "" {
		return defaultLimit, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > maxLimit {
		return 0, cloud.Errorf(cloud.Invalid, "limit must be a number from 1 to %d", maxLimit)
	}
	return limit, nil
}
