package transports

import (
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
	config    Config
	usage     usageTable
	bodies    bodyReader
	documents bodyReader
	calls     concurrencyLimit
	downloads concurrencyLimit // separate from calls, so that many readers can't keep pings out
}

func newGate(config Config) *gate {
	return &gate{
		config:    config,
		usage:     newUsageTable(),
		bodies:    bodyReader{timeout: bodyTimeout, maxBytes: maxBody, maxLarge: maxLargeBodies},
		documents: bodyReader{timeout: documentTimeout, maxBytes: maxDocument, maxLarge: maxLargeDocuments},
	}
}

// guard returns a handler that serves a route within the limits, and words each refusal in the route's protocol.
func (g *gate) guard(rt route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rt.public {
			w.Header().Set("Access-Control-Allow-Origin", "*")
			w.Header().Set("Access-Control-Expose-Headers", "ETag, Location, Retry-After")
		}
		call := inbound.Call{Request: r, Hub: hubOf(r), Caller: identify(r, g.config.TrustedProxies, g.config.Unlimited)}
		err := g.serve(w, rt, call)
		if err == nil {
			return
		}
		// Calls from blocked addresses are not logged, or a flood of them would fill the log.
		if rt.unblockable || !g.config.Blocks.HasAddr(call.Caller.Addr) {
			g.logRefusal(rt, call, err)
		}
		rt.refuse(w, r, err)
	})
}

func (g *gate) serve(w http.ResponseWriter, rt route, call inbound.Call) error {
	r := call.Request
	now := time.Now()
	bodies := &g.bodies
	if rt.document {
		bodies = &g.documents
	}
	// The deadlines are set first, because net/http reads the rest of a refused body before it replies.
	setDeadlines(w, r, now, bodies.timeout)

	usage, err := g.admit(call.Caller, rt.unblockable, now)
	if err != nil {
		return err
	}
	serve, err := rt.handler(w, r.Method)
	if err != nil {
		return err
	}
	if rt.precheck != nil {
		if err := rt.precheck(call); err != nil {
			return err
		}
	}
	if rt.readsOwnBody {
		return serve(w, call)
	}
	body, err := bodies.read(w, r)
	if err != nil {
		return err
	}
	if rt.stream {
		return serve(w, call) // without the body, which would stay in memory for as long as the stream
	}
	call.Body = body

	// A call counts as in progress only from here on, so that callers who send their bodies slowly use up no places.
	limit := &g.calls
	if rt.isDownload(r.Method) {
		limit = &g.downloads
	}
	if err := limit.enter(usage); err != nil {
		return err
	}
	defer limit.leave(usage)
	return serve(w, call)
}

// setDeadlines bounds the time for the body and for the reply; net/http clears each deadline when that part ends.
// Setting one fails only where there is no connection, and so nothing that could be slow.
func setDeadlines(w http.ResponseWriter, r *http.Request, now time.Time, readTimeout time.Duration) {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(now.Add(replyTimeout))
	if r.ContentLength != 0 {
		_ = control.SetReadDeadline(now.Add(readTimeout))
	}
}

// admit counts a call, and refuses it if the caller is blocked or past its rate. A blocked caller's calls are counted
// too, so that the operator can see whether a flood goes on.
func (g *gate) admit(caller cloud.Caller, unblockable bool, now time.Time) (*networkUsage, error) {
	usage, rateErr := g.usage.charge(caller, now)
	if !unblockable {
		if err := g.config.Blocks.Admits(caller); err != nil {
			return nil, err
		}
	}
	return usage, rateErr
}

func (g *gate) logRefusal(rt route, call inbound.Call, err error) {
	refusal := cloud.AsError(err)
	level := slog.LevelWarn
	attrs := []slog.Attr{
		slog.String("route", rt.paths[0]),
		slog.String("from", call.Caller.Addr.String()),
		slog.String("why", refusal.Message),
	}
	if refusal.Code == cloud.Internal {
		level = slog.LevelError
		attrs = append(attrs, slog.Any("err", refusal.Err))
	}
	g.config.Log.LogAttrs(call.Request.Context(), level, "call refused", attrs...)
}
