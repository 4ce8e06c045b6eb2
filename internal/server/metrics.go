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

// maxScrapers is the connections that the metrics take of the process's reserved files.
const maxScrapers = 16

// serveMetrics has a server of its own, so that a scrape gets through when callers have taken every connection.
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
		Handler:     metrics.NewHandler(metricsCore(s.Cloud), s.Streams.Open),
		ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 75 * time.Second, ErrorLog: s.http.ErrorLog,
	}
	go func() {
		if err := s.metrics.Serve(netutil.LimitListener(listener, maxScrapers)); !errors.Is(err, http.ErrServerClosed) {
			s.metrics.ErrorLog.Print("the metrics are no longer served: ", err)
		}
	}()
	return nil
}
