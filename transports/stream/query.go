package stream

import (
	"strconv"
	"strings"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	"rsscloud/transports/internal/inbound"
)

// parameters are those of all the routes. A misspelled one is refused, since it would open the firehose.
const parameters = "url, list, track, lat, lon, within, since, entries, firehose and timeout"

// readQuery reads what the routes share but for the cursor.
func readQuery(call inbound.Call) (q eventlog.Query, form inbound.Form, err error) {
	if form, err = call.Form(); err != nil {
		return q, nil, err
	}
	q.Caller, q.Hub = call.Caller, call.Hub
	unknown, tracks, radius := "", 0, false
	for _, field := range form {
		switch strings.ToLower(field.Name) {
		case "url":
			q.URLs = append(q.URLs, field.Value)
		case "list":
			if q.List != "" || strings.TrimSpace(field.Value) == "" {
				return q, nil, cloud.Errorf(cloud.Invalid, "list takes one id, as POST /lists returned it")
			}
			q.List = strings.Clone(strings.TrimSpace(field.Value))
		case "track":
			tracks++
		case "lat", "lon", "within":
			radius = true
		case "since", "entries", "firehose", "timeout", "_": // the last defeats caches, as jQuery has it
		default:
			unknown = field.Name
		}
	}
	if tracks > 1 {
		return q, nil, cloud.Errorf(cloud.Invalid, "track takes one query; join several with |")
	} else if tracks == 1 || radius {
		if q.Track, err = inbound.Track(form, "track"); err != nil {
			return q, nil, err
		}
	}
	named := len(q.URLs) > 0 || q.List != "" || q.Track != nil
	if unknown != "" && (!named || q.Track != nil) {
		return q, nil, cloud.Errorf(cloud.Invalid, "%q is not a parameter; they are %s", inbound.Clip(unknown), parameters)
	}
	if q.Entries, err = readBool(form, "entries", false); err == nil {
		q.Firehose, err = readBool(form, "firehose", !named)
	}
	if err == nil && q.Firehose && named {
		err = cloud.Errorf(cloud.Invalid, "firehose can't be combined with url, list or track")
	}
	return q, form, err
}

// readCursorQuery also reads a cursor that is an event's id.
func readCursorQuery(call inbound.Call) (eventlog.Query, inbound.Form, error) {
	q, form, err := readQuery(call)
	if err != nil {
		return q, nil, err
	}
	// The header wins: a browser that reconnects repeats its first URL, and adds how far it has come.
	name, value := "Last-Event-ID", call.Request.Header.Get("Last-Event-ID")
	if value == "" {
		name, value = "since", form.Get("since")
	}
	if value != "" {
		var cursor int64
		cursor, err = readNumber(name, value, "an event's id, or the next of an earlier reply")
		q.Since = &cursor
	}
	return q, form, err
}

func readNumber(name, value, what string) (int64, error) {
	n, err := strconv.ParseUint(value, 10, 63)
	if err != nil {
		return 0, cloud.Errorf(cloud.Invalid, "%s must be %s, and %q is none", name, what, inbound.Clip(value))
	}
	return int64(n), nil
}

func readBool(form inbound.Form, name string, otherwise bool) (bool, error) {
	value := form.Get(name)
	if value == "" {
		return otherwise, nil
	}
	b, err := strconv.ParseBool(value)
	if err != nil {
		return false, cloud.Errorf(cloud.Invalid, "%s must be true or false, and not %q", name, inbound.Clip(value))
	}
	return b, nil
}
