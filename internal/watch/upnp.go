package watch

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/huin/goupnp/dcps/internetgateway2"
	"github.com/huin/goupnp/soap"
)

const (
	// mappingLease bounds how long a mapping outlives a watch that was killed.
	mappingLease = 20 * time.Minute
	// Renewing often also finds a router that has restarted, or has a new address.
	mappingRenewal = 2 * time.Minute
	routerPatience = 5 * time.Second
	portTries      = 5

	// Errors of AddPortMapping.
	upnpConflict      = 718
	upnpOnlyPermanent = 725
)

// A router is a WANIPConnection or a WANPPPConnection, of any version.
type router interface {
	AddPortMappingCtx(ctx context.Context, remote string, outside uint16, protocol string, inside uint16, host string,
		enabled bool, description string, seconds uint32) error
	DeletePortMappingCtx(ctx context.Context, remote string, outside uint16, protocol string) error
	GetExternalIPAddressCtx(ctx context.Context) (string, error)
	LocalAddr() net.IP
}

// findRouters searches the local networks by SSDP, which takes two seconds.
func findRouters(ctx context.Context) []router {
	ctx, cancel := context.WithTimeout(ctx, 2*routerPatience)
	defer cancel()
	var found [3][]router
	var searches sync.WaitGroup
	searches.Go(func() { found[0] = routers(internetgateway2.NewWANIPConnection2ClientsCtx(ctx)) })
	searches.Go(func() { found[1] = routers(internetgateway2.NewWANIPConnection1ClientsCtx(ctx)) })
	searches.Go(func() { found[2] = routers(internetgateway2.NewWANPPPConnection1ClientsCtx(ctx)) })
	searches.Wait()
	return slices.Concat(found[:]...)
}

// routers keeps those that a search found; the devices that it could not read are of no use.
func routers[T router](found []T, _ []error, _ error) (all []router) {
	for _, r := range found {
		all = append(all, r)
	}
	return all
}

// A mapping is a port of the router that leads to one of this machine.
type mapping struct {
	router          router
	host            string // the router's outside address
	outside, inside uint16
	lease           time.Duration // zero is for good
}

// mapPort has the first router that will do so forward a port.
func mapPort(ctx context.Context, routers []router, port uint16) (*mapping, error) {
	err := errors.New("no router answered UPnP's search")
	for _, r := range routers {
		// Not cut short, or a mapping could be made that nobody removes.
		m := &mapping{router: r, outside: port, inside: port, lease: mappingLease}
		if err = m.negotiate(context.WithoutCancel(ctx)); err == nil {
			return m, nil
		}
		err = fmt.Errorf("the router refused: %w", readable(err))
	}
	return nil, err
}

func (m *mapping) negotiate(ctx context.Context) (err error) {
	for range portTries {
		err = m.renew(ctx)
		fault, ok := errors.AsType[*soap.SOAPFaultError](err)
		if !ok {
			return err
		}
		switch fault.Detail.UPnPError.Errorcode {
		case upnpConflict:
			m.outside = 20000 + rand.N[uint16](40000)
		case upnpOnlyPermanent:
			m.lease = 0
		default:
			return err
		}
	}
	return err
}

func (m *mapping) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, routerPatience)
	defer cancel()
	host, err := m.router.GetExternalIPAddressCtx(ctx)
	switch {
	case err != nil:
		return err
	case !net.ParseIP(host).IsGlobalUnicast():
		return errors.New("it has no outside address")
	case m.host == "":
		m.host = host
	case m.host != host:
		return errors.New("it has a new outside address")
	}
	return m.router.AddPortMappingCtx(ctx, "", m.outside, "TCP", m.inside, m.router.LocalAddr().String(), true, "rsscloud watch", uint32(m.lease.Seconds()))
}

// keep renews the mapping until that fails.
func (m *mapping) keep(ctx context.Context) error {
	for {
		if pause(ctx, mappingRenewal); ctx.Err() != nil {
			return ctx.Err()
		}
		if err := m.renew(ctx); err != nil {
			return &upset{why: "the router did not renew the port: " + readable(err).Error()}
		}
	}
}

func (m *mapping) remove() error {
	ctx, cancel := context.WithTimeout(context.Background(), routerPatience)
	defer cancel()
	return readable(m.router.DeletePortMappingCtx(ctx, "", m.outside, "TCP"))
}

// readable puts a router's fault in words, where goupnp quotes its XML.
func readable(err error) error {
	if fault, ok := errors.AsType[*soap.SOAPFaultError](err); ok {
		return fmt.Errorf("%s (UPnP error %d)", fault.Detail.UPnPError.ErrorDescription, fault.Detail.UPnPError.Errorcode)
	}
	return err
}

func (m *mapping) address() string { return net.JoinHostPort(m.host, strconv.Itoa(int(m.outside))) }
