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

	"rsscloud/internal/wait"
)

const (
	// mappingLease bounds how long a mapping outlives a watch that was killed.
	mappingLease = 20 * time.Minute
	// mappingRenewal is short, because a renewal also finds out that the router has restarted or has a new address.
	mappingRenewal  = 2 * time.Minute
	routerTimeout   = 5 * time.Second
	maxMappingTries = 5

	// These are error codes of AddPortMapping.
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
	ctx, cancel := context.WithTimeout(ctx, 2*routerTimeout)
	defer cancel()
	var ipV2, ipV1, ppp []router
	var searches sync.WaitGroup
	searches.Go(func() { ipV2 = asRouters(internetgateway2.NewWANIPConnection2ClientsCtx(ctx)) })
	searches.Go(func() { ipV1 = asRouters(internetgateway2.NewWANIPConnection1ClientsCtx(ctx)) })
	searches.Go(func() { ppp = asRouters(internetgateway2.NewWANPPPConnection1ClientsCtx(ctx)) })
	searches.Wait()
	return slices.Concat(ipV2, ipV1, ppp)
}

// asRouters takes the results of a search. It ignores the errors, since a device that can't be read is of no use.
func asRouters[T router](found []T, _ []error, _ error) []router {
	var all []router
	for _, r := range found {
		all = append(all, r)
	}
	return all
}

// A portMapping is a port of the router that is forwarded to a port of this machine.
type portMapping struct {
	router       router
	externalIP   string
	externalPort uint16
	internalPort uint16
	lease        time.Duration // zero for a permanent mapping
}

// mapPort asks each router in turn to forward a port, until one does.
func mapPort(ctx context.Context, routers []router, port uint16) (*portMapping, error) {
	// A request is never cancelled, since the router might still make a mapping that nobody would remove.
	ctx = context.WithoutCancel(ctx)
	lastErr := errors.New("no router answered UPnP's search")
	for _, r := range routers {
		m := &portMapping{router: r, externalPort: port, internalPort: port, lease: mappingLease}
		err := m.negotiate(ctx)
		if err == nil {
			return m, nil
		}
		lastErr = fmt.Errorf("the router refused: %w", readableError(err))
	}
	return nil, lastErr
}

// negotiate makes the mapping, with another port or without a lease if the router requires that.
func (m *portMapping) negotiate(ctx context.Context) error {
	var err error
	for range maxMappingTries {
		err = m.renew(ctx)
		fault, ok := errors.AsType[*soap.SOAPFaultError](err)
		if !ok {
			return err
		}
		switch fault.Detail.UPnPError.Errorcode {
		case upnpConflict:
			m.externalPort = 20000 + rand.N[uint16](40000)
		case upnpOnlyPermanent:
			m.lease = 0
		default:
			return err
		}
	}
	return err
}

func (m *portMapping) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, routerTimeout)
	defer cancel()
	ip, err := m.router.GetExternalIPAddressCtx(ctx)
	switch {
	case err != nil:
		return err
	case !net.ParseIP(ip).IsGlobalUnicast():
		return errors.New("it has no outside address")
	case m.externalIP == "":
		m.externalIP = ip
	case m.externalIP != ip:
		return errors.New("it has a new outside address")
	}
	localIP := m.router.LocalAddr().String()
	seconds := uint32(m.lease.Seconds())
	return m.router.AddPortMappingCtx(ctx, "", m.externalPort, "TCP", m.internalPort, localIP, true, "rsscloud watch", seconds)
}

// keepRenewing renews the mapping until that fails.
func (m *portMapping) keepRenewing(ctx context.Context) error {
	for {
		if !wait.Sleep(ctx, mappingRenewal) {
			return ctx.Err()
		}
		if err := m.renew(ctx); err != nil {
			return &restartReason{message: "the router did not renew the port: " + readableError(err).Error()}
		}
	}
}

func (m *portMapping) remove() error {
	ctx, cancel := context.WithTimeout(context.Background(), routerTimeout)
	defer cancel()
	return readableError(m.router.DeletePortMappingCtx(ctx, "", m.externalPort, "TCP"))
}

// readableError describes a router's fault in words. The error from goupnp quotes its XML.
func readableError(err error) error {
	if fault, ok := errors.AsType[*soap.SOAPFaultError](err); ok {
		return fmt.Errorf("%s (UPnP error %d)", fault.Detail.UPnPError.ErrorDescription, fault.Detail.UPnPError.Errorcode)
	}
	return err
}

func (m *portMapping) address() string {
	return net.JoinHostPort(m.externalIP, strconv.Itoa(int(m.externalPort)))
}
