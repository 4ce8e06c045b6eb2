package stream

import (
	"strconv"
	"strings"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	"rsscloud/transports/internal/inbound"
)

// parameters lists the parameters of all the routes. A misspelled one is refused, because ignoring it could leave a
// query with no filter, which opens the firehose.
const parameters = "url, list, track, lat, lon, within, since, entries, only, firehose and timeout"

// readQuery reads the parameters that all the routes share. It leaves out since, whose meaning depends on the route.
func readQuery(call inbound.Call) (q eventlog.Query, form inbound.Form, err error) {
	form, err = call.Form()
	if err != nil {
		return q, nil, err
	}
	q.Caller = call.Caller
	q.Hub = call.Hub
	var (
		unknown string // the name of a parameter that no route has
		tracks  int
		radius  bool
	)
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
		case "since", "entries", "only", "firehose", "timeout", "_": // jQuery adds "_" to defeat caches
		default:
			unknown = field.Name
		}
	}
	if tracks > 1 {
		return q, nil, cloud.Errorf(cloud.Invalid, "track takes one query; join several with |")
	}
	if tracks == 1 || radius {
		q.Track, err = inbound.Track(form, "track")
		if err != nil {
			return q, nil, err
		}
	}
	filtered := len(q.URLs) > 0 || q.List != "" || q.Track != nil
	if unknown != "" && (!filtered || q.Track != nil) {
		return q, nil, cloud.Errorf(cloud.Invalid, "%q is not a parameter; they are %s", inbound.Clip(unknown), parameters)
	}
	q.OnlyNew, err = inbound.OnlyNew(form)
	if err != nil {
		return q, nil, err
	}
	q.Entries, err = readBool(form, "entries", q.OnlyNew)
	if err != nil {
		return q, nil, err
	}
	if q.OnlyNew && !q.Entries {
		return q, nil, cloud.Errorf(cloud.Invalid, "only=new chooses among entries, so it can't be combined with entries=false")
	}
	q.Firehose, err = readBool(form, "firehose", !filtered)
	if err != nil {
		return q, nil, err
	}
	if q.Firehose && filtered {
		return q, nil, cloud.Errorf(cloud.Invalid, "firehose can't be combined with url, list or track")
	}
	return q, form, nil
}

// readCursorQuery is readQuery for the routes whose cursor is an event's ID. It reads that cursor too.
func readCursorQuery(call inbound.Call) (eventlog.Query, inbound.Form, error) {
	q, form, err := readQuery(call)
	if err != nil {
		return q, nil, err
	}
	// The header overrides the parameter, because a browser that reconnects repeats its first URL and sends its
	// newer cursor in the header.
	name := "Last-Event-ID"
	value := call.Request.Header.Get(name)
	if value == "" {
		name = "since"
		value = form.Get(name)
	}
	if value == "" {
		return q, form, nil
	}
	cursor, err := readNumber(name, value, "an event's id, or the next of an earlier reply")
	if err != nil {
		return q, nil, err
	}
	q.Since = &cursor
	return q, form, nil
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
