package watch

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/huin/goupnp/soap"
)

// A mockRouter is passed straight to mapPort, because a real search would reach the network that the tests run on.
type mockRouter struct {
	address       string
	takenPort     uint16
	onlyPermanent bool
	expiry        map[uint16]time.Time
}

func upnpError(code int) error {
	fault := new(soap.SOAPFaultError)
	fault.Detail.UPnPError.Errorcode = code
	return fault
}

func (r *mockRouter) AddPortMappingCtx(_ context.Context, _ string, outside uint16, _ string, _ uint16, _ string, _ bool, _ string, seconds uint32) error {
	switch {
	case outside == r.takenPort:
		return upnpError(718) // ConflictInMappingEntry
	case r.onlyPermanent && seconds > 0:
		return upnpError(725) // OnlyPermanentLeasesSupported
	}
	r.expiry[outside] = time.Now().Add(time.Duration(seconds) * time.Second)
	return nil
}

func (r *mockRouter) DeletePortMappingCtx(_ context.Context, _ string, outside uint16, _ string) error {
	delete(r.expiry, outside)
	return nil
}

func (r *mockRouter) GetExternalIPAddressCtx(context.Context) (string, error) { return r.address, nil }
func (r *mockRouter) LocalAddr() net.IP                                       { return net.IPv4(192, 168, 1, 2) }

func TestMappingIsRenewedUntilTheAddressChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &mockRouter{address: "192.0.2.1", expiry: map[uint16]time.Time{}}
		m, err := mapPort(t.Context(), []router{r}, 5000)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Hour+time.Second)
		defer cancel()
		if err := m.keepRenewing(ctx); !errors.Is(err, ctx.Err()) || !r.expiry[5000].After(time.Now()) {
			t.Errorf("after %v, the mapping lasts until %v", err, r.expiry[5000])
		}
		r.address = "192.0.2.2"
		if _, ok := errors.AsType[*restartReason](m.keepRenewing(t.Context())); !ok {
			t.Error("a new address did not restart the session")
		}
	})
}

func TestMappingSuitsTheRouter(t *testing.T) {
	offline := &mockRouter{address: "0.0.0.0"}
	r := &mockRouter{address: "192.0.2.1", takenPort: 5000, onlyPermanent: true, expiry: map[uint16]time.Time{}}
	m, err := mapPort(t.Context(), []router{offline, r}, 5000)
	if err != nil || m.externalPort == 5000 || m.internalPort != 5000 || len(r.expiry) != 1 {
		t.Fatalf("%+v, %v", m, err)
	}
	if err := m.remove(); err != nil || len(r.expiry) != 0 {
		t.Errorf("%v; the router has %v", err, r.expiry)
	}
}
