package transports

import (
	"cmp"
	"log/slog"
	"net/http"
	"time"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
)

// replyTimeout ends a call whose caller does not read the reply. It is well past the core's longest wait.
const replyTimeout = time.Minute

// A gate applies the limits to the routes, and logs what is refused before it reaches the core.
type gate struct {
	config            Config
	allowances        allowances
	bodies, documents bodyReader
	// Downloads have a room of their own, so that a crowd of readers can't keep pings out.
	calls, downloads room
}

func newGate(config Config) *gate {
	return &gate{
		config: config, allowances: newAllowances(),
		bodies:    bodyReader{timeout: bodyTimeout, maxBytes: maxBody, maxLarge: maxLargeBodies},
		documents: bodyReader{timeout: documentTimeout, maxBytes: maxDocument, maxLarge: maxLargeDocuments},
	}
}

func (g *gate) guard(rt route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rt.public {
			w.Header().Set("Access-Control-Allow-Origin", "*")
			w.Header().Set("Access-Control-Expose-Headers", "ETag, Location, Retry-After")
		}
		call := inbound.Call{Request: r, Hub: hubOf(r), Caller: identify(r, g.config.TrustedProxies, g.config.Unlimited)}
		if err := g.serve(w, rt, call); err != nil {
			if rt.unblockable || !g.config.Blocks.HasAddr(call.Caller.Addr) { // a blocked flood must not fill the log
				g.logRefusal(rt, call, err)
			}
			rt.refuse(w, r, err)
		}
	})
}

func (g *gate) serve(w http.ResponseWriter, rt route, call inbound.Call) error {
	r, now := call.Request, time.Now()
	// The deadlines come first, because net/http reads the rest of a refused body before it replies. It clears them
	// itself when the body and the reply end. They fail only where there is no connection to be slow.
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(now.Add(replyTimeout))
	bodies := &g.bodies
	if rt.document {
		bodies = &g.documents
	}
	if r.ContentLength != 0 {
		_ = control.SetReadDeadline(now.Add(bodies.timeout))
	}
	own, err := g.allowances.charge(call.Caller, now)
	if !rt.unblockable {
		err = cmp.Or(g.config.Blocks.Admits(call.Caller), err)
	}
	if err != nil {
		return err
	}
	serve, err := rt.handler(w, r.Method)
	if err == nil && rt.vet != nil {
		err = rt.vet(call)
	}
	if err != nil {
		return err
	}
	if rt.unread {
		return serve(w, call)
	}
	if call.Body, err = bodies.read(w, r); err != nil {
		return err
	}
	if rt.stream {
		call.Body = nil
		return serve(w, call)
	}
	// A call takes its place only now, so that those who trickle their bodies hold none.
	room := &g.calls
	if rt.public && r.Method != http.MethodPut || rt.downloads && r.Method != http.MethodPost {
		room = &g.downloads
	}
	if err := room.enter(own); err != nil {
		return err
	}
	defer room.leave(own)
	return serve(w, call)
}

func (g *gate) logRefusal(rt route, call inbound.Call, err error) {
	e, level := cloud.AsError(err), slog.LevelWarn
	attrs := []slog.Attr{slog.String("route", rt.paths[0]), slog.String("from", call.Caller.Addr.String()), slog.String("why", e.Message)}
	if e.Code == cloud.Internal {
		level, attrs = slog.LevelError, append(attrs, slog.Any("err", e.Err))
	}
	g.config.Log.LogAttrs(call.Request.Context(), level, "call refused", attrs...)
}
