package web

import (
	"encoding/json"
	"net/http"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
)

// jsonRoute returns the route that serves a page as JSON.
func jsonRoute(p page) Route {
	return Route{
		Path:        p.apiPath,
		Get:         serveJSON(p.get),
		Post:        serveJSON(p.post),
		Refuse:      RefuseJSON,
		Public:      !p.private,
		Unblockable: p.private,
	}
}

// serveJSON returns a handler that replies with an action's data. It returns nil if the action is nil.
func serveJSON(a *action) inbound.Serve {
	if a == nil {
		return nil
	}
	return func(w http.ResponseWriter, call inbound.Call) error {
		data, _, err := a.call(w, call)
		if err != nil {
			return err
		}
		return replyJSON(w, data)
	}
}

func replyJSON[T any](w http.ResponseWriter, data T) error {
	body, err := json.MarshalIndent(data, "", "  ")
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	inbound.Reply(w, http.StatusOK, inbound.JSON, string(body)+"\n")
	return nil
}

// RefuseJSON answers a call to the JSON API with err.
func RefuseJSON(w http.ResponseWriter, _ *http.Request, err error) {
	message, _ := json.Marshal(cloud.AsError(err).Message) // encoding a string cannot fail
	inbound.ReplyError(w, err, inbound.Status(err), inbound.JSON, `{"error":`+string(message)+"}\n")
}

// convertAll converts each element of a slice. It never returns nil, which JSON would write as null.
func convertAll[From, To any](all []From, convert func(From) To) []To {
	converted := make([]To, len(all))
	for i, each := range all {
		converted[i] = convert(each)
	}
	return converted
}
