package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"rsscloud/transports/metrics"
)

// maxScrapers limits the connections to the metrics server. They come out of the files that newSocketBudget reserves.
const maxScrapers = 16

// serveMetrics serves /metrics at the address, if there is one. It uses an HTTP server of its own, so that a scrape
// gets through even when callers have taken every connection of the main one.
func (s *Server) serveMetrics(ctx context.Context, address string) error {
	if address == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--metrics-listen: %w", err)
	}
	s.MetricsAddr = listener.Addr()
	s.metrics = &http.Server{
		Handler:      metrics.NewHandler(metricsCore(s.Cloud), s.Streams.Open),
		ReadTimeout:  10 * time.Second,
		WriteTimeout: time.Minute,
		IdleTimeout:  75 * time.Second,
		ErrorLog:     s.http.ErrorLog,
	}
	go func() {
		err := s.metrics.Serve(netutil.LimitListener(listener, maxScrapers))
		if !errors.Is(err, http.ErrServerClosed) {
			s.metrics.ErrorLog.Print("the metrics are no longer served: ", err)
		}
	}()
	return nil
}
