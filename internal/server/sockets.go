package server

import (
	"net"
	"net/http"
	"sync/atomic"

	"rsscloud/cloud"
	"rsscloud/transports/outbound"
)

// A socketBudget is the number of connections that may be open at once in each direction.
type socketBudget struct{ incoming, outgoing int }

// newSocketBudget divides up the files that the process may open, so that neither callers nor subscribers can use up
// those that the database needs.
func newSocketBudget(files int) socketBudget {
	const reserved = 128 // for the database and for scratch files
	sockets := max(files-reserved, 96)
	outgoing := min(sockets*2/3, cloud.DefaultSockets)
	incoming := sockets - outgoing - outbound.SpareSockets(outgoing)
	return socketBudget{incoming: incoming, outgoing: outgoing}
}

// limitKeepAlive makes the server close each connection after its reply while more than limit() are open. Otherwise
// the idle connections of callers that never come back could use up the budget, and keep everyone else waiting.
func limitKeepAlive(server *http.Server, limit func() int) {
	var open atomic.Int64
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			open.Add(1)
		case http.StateClosed, http.StateHijacked:
			open.Add(-1)
		}
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if open.Load() > int64(limit()) {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}
