package watch

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"rsscloud/transports/client"
)

// A callbackServer takes notifications from clouds and hubs. It is nil in a watch that uses no callbacks.
type callbackServer struct {
	*watcher
	port    int
	server  *http.Server
	mapping *portMapping // nil unless the router forwards a port

	mu          sync.Mutex
	subscribers map[string]*client.Subscriber // by the URL at which services reach this server
	routes      *http.ServeMux
	signals     map[subscriptionKey]signal
}

type subscriptionKey struct{ serviceURL, feed string }

func keyOfSubscription(sub client.Subscription) subscriptionKey {
	return subscriptionKey{serviceURL: sub.Service.URL, feed: sub.Feed}
}

// startCallbackServer returns nil if the watch is not to use callbacks.
func (w *watcher) startCallbackServer(ctx context.Context) (*callbackServer, error) {
	if w.First != Callback {
		return nil, nil
	}
	listener, err := w.listenForCallbacks()
	if err != nil {
		return nil, err
	}
	s := &callbackServer{
		watcher:     w,
		port:        listener.Addr().(*net.TCPAddr).Port,
		subscribers: map[string]*client.Subscriber{},
		routes:      http.NewServeMux(),
		signals:     map[subscriptionKey]signal{},
	}
	if err := w.state.saveCallbackPort(s.port); err != nil {
		listener.Close()
		return nil, err
	}
	s.routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGone) })
	s.server = &http.Server{Handler: s.routes, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute}
	go s.server.Serve(listener) //nolint:errcheck // It ends at close. If it fails earlier, the log is still read.
	if w.UPnP {
		s.mapping, err = mapPort(ctx, findRouters(ctx), uint16(s.port))
		if err != nil {
			w.Say("no port is mapped: %v", err)
		}
	}
	return s, nil
}

// listenForCallbacks prefers the port of the last session, unless the user chose one. The old subscriptions still
// point at that port, and can then be told that they are gone.
func (w *watcher) listenForCallbacks() (net.Listener, error) {
	lastPort, err := w.state.loadCallbackPort()
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(cmp.Or(w.Listen, ":0"))
	if err != nil {
		return nil, fmt.Errorf("--callback-listen takes HOST:PORT, such as :5338: %w", err)
	}
	if port == "0" {
		// This fails if another program has taken the port since.
		if listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(lastPort))); err == nil {
			return listener, nil
		}
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("--callback-listen: %w", err)
	}
	return listener, nil
}

// keepPortMapped renews the router's mapping, if there is one.
func (s *callbackServer) keepPortMapped(ctx context.Context) error {
	if s == nil || s.mapping == nil {
		return nil
	}
	return s.mapping.keepRenewing(ctx)
}

func (s *callbackServer) close() {
	if s == nil {
		return
	}
	for _, subscriber := range s.subscribers {
		subscriber.Close()
	}
	s.server.Close()
	if s.mapping == nil {
		return
	}
	if err := s.mapping.remove(); err != nil {
		s.Say("the router still maps port %d: %v", s.mapping.externalPort, err)
	}
}

// describeMapping returns a clause about the router's mapping to end a status message with, or "".
func (s *callbackServer) describeMapping() string {
	if s.mapping == nil {
		return ""
	}
	return ", through the router's " + s.mapping.address() + " (UPnP)"
}

// subscribe returns once the service has reached this server. Each notification then sends notified.
func (s *callbackServer) subscribe(ctx context.Context, sub client.Subscription, notified signal) error {
	baseURL, err := s.urlFor(ctx, sub.Service)
	if err != nil {
		return err
	}
	sub.InferHost = s.CallbackURL == ""
	s.mu.Lock()
	s.signals[keyOfSubscription(sub)] = notified
	s.mu.Unlock()
	_, err = s.subscriberAt(baseURL).Subscribe(ctx, sub)
	return err
}

// subscriberAt returns the Subscriber whose callbacks are under baseURL. One machine may have several addresses, so
// each gets a Subscriber of its own, in a numbered folder.
func (s *callbackServer) subscriberAt(baseURL string) *client.Subscriber {
	s.mu.Lock()
	defer s.mu.Unlock()
	if subscriber, ok := s.subscribers[baseURL]; ok {
		return subscriber
	}
	folder := "/" + strconv.Itoa(len(s.subscribers)) + "/"
	subscriber := &client.Subscriber{URL: baseURL + folder, Client: s.client, Notify: s.notify}
	s.subscribers[baseURL] = subscriber
	s.routes.Handle(folder, subscriber)
	return subscriber
}

func (s *callbackServer) notify(_ context.Context, n client.Notification) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.signals[keyOfSubscription(n.Subscription)].send()
	return nil
}

// urlFor returns the URL at which a service may reach this server. A cloud can call the address that a request came
// from, but a hub must be given one.
func (s *callbackServer) urlFor(ctx context.Context, service client.Service) (string, error) {
	switch {
	case s.CallbackURL != "":
		return s.CallbackURL, nil
	case s.mapping != nil:
		return "http://" + s.mapping.address(), nil
	}
	u, err := url.Parse(service.URL)
	if err != nil {
		return "", err
	}
	// Connecting a UDP socket sends nothing, but makes the system choose the local address that leads to the service.
	conn, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80")))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	localIP := conn.LocalAddr().(*net.UDPAddr).IP
	return "http://" + net.JoinHostPort(localIP.String(), strconv.Itoa(s.port)), nil
}
