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

// A door takes callbacks. A nil one is shut.
type door struct {
	*watcher
	port    int
	server  *http.Server
	mapping *mapping // on the router, or nil

	mu          sync.Mutex
	subscribers map[string]*client.Subscriber // by the URL at which services reach the door
	routes      *http.ServeMux
	bells       map[[2]string]func() // by service and feed
}

// openDoor listens on the port of the last time if it can, so that old subscriptions are told that they are gone.
func (w *watcher) openDoor(ctx context.Context) (*door, error) {
	if w.First != Callback {
		return nil, nil
	}
	last, err := load[knock](w.state, "door")
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(cmp.Or(w.Listen, ":0"))
	if err != nil {
		return nil, fmt.Errorf("--callback-listen takes HOST:PORT, such as :5338: %w", err)
	}
	var listener net.Listener
	if port == "0" {
		listener, _ = net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(last.Port))) // it may have been taken
	}
	if listener == nil {
		if listener, err = net.Listen("tcp", net.JoinHostPort(host, port)); err != nil {
			return nil, fmt.Errorf("--callback-listen: %w", err)
		}
	}
	d := &door{
		watcher: w, port: listener.Addr().(*net.TCPAddr).Port, routes: http.NewServeMux(),
		subscribers: map[string]*client.Subscriber{}, bells: map[[2]string]func(){},
	}
	if err := save(w.state, "door", knock{d.port}); err != nil {
		listener.Close()
		return nil, err
	}
	d.routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGone) })
	d.server = &http.Server{Handler: d.routes, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute}
	go d.server.Serve(listener) //nolint:errcheck // it ends when the door closes, and the log is read without it
	if w.UPnP {
		if d.mapping, err = mapPort(ctx, findRouters(ctx), uint16(d.port)); err != nil {
			w.Say("no port is mapped: %v", err)
		}
	}
	return d, nil
}

// keepOpen renews the router's mapping.
func (d *door) keepOpen(ctx context.Context) error {
	if d == nil || d.mapping == nil {
		return nil
	}
	return d.mapping.keep(ctx)
}

func (d *door) close() {
	if d == nil {
		return
	}
	for _, s := range d.subscribers {
		s.Close()
	}
	d.server.Close()
	if d.mapping == nil {
		return
	}
	if err := d.mapping.remove(); err != nil {
		d.Say("the router still maps port %d: %v", d.mapping.outside, err)
	}
}

func (d *door) how() string {
	if d.mapping == nil {
		return ""
	}
	return ", through the router's " + d.mapping.address() + " (UPnP)"
}

// subscribe returns once the service has reached the door. ring is then called at each notification.
func (d *door) subscribe(ctx context.Context, sub client.Subscription, ring func()) error {
	at, err := d.urlFor(ctx, sub.Service)
	if err != nil {
		return err
	}
	sub.InferHost = d.CallbackURL == ""
	d.mu.Lock()
	d.bells[[2]string{sub.Service.URL, sub.Feed}] = ring
	s := d.subscribers[at]
	if s == nil {
		// Callbacks differ by this number, as one machine may have several addresses.
		folder := "/" + strconv.Itoa(len(d.subscribers)) + "/"
		s = &client.Subscriber{URL: at + folder, Client: d.client, Notify: d.notify}
		d.subscribers[at] = s
		d.routes.Handle(folder, s)
	}
	d.mu.Unlock()
	_, err = s.Subscribe(ctx, sub)
	return err
}

func (d *door) notify(_ context.Context, n client.Notification) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.bells[[2]string{n.Subscription.Service.URL, n.Subscription.Feed}]()
	return nil
}

// urlFor returns where a service may reach the door. A cloud goes by the address that it sees, but a hub can't.
func (d *door) urlFor(ctx context.Context, s client.Service) (string, error) {
	switch {
	case d.CallbackURL != "":
		return d.CallbackURL, nil
	case d.mapping != nil:
		return "http://" + d.mapping.address(), nil
	}
	u, err := url.Parse(s.URL)
	if err != nil {
		return "", err
	}
	// Connecting a UDP socket sends nothing, and picks the address that leads there.
	conn, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80")))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return "http://" + net.JoinHostPort(conn.LocalAddr().(*net.UDPAddr).IP.String(), strconv.Itoa(d.port)), nil
}
