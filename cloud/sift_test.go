package cloud

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

func TestANetworkWaitsForTheTimeThatItsQueriesTook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d debts
		greedy, other := Caller{Addr: netip.MustParseAddr("192.0.2.1")}, Caller{Addr: netip.MustParseAddr("192.0.2.2")}
		exempt := Caller{Addr: netip.MustParseAddr("192.0.2.3"), Unlimited: true}
		for _, want := range []time.Duration{0, 0, 7 * time.Second} {
			start := time.Now()
			time.Sleep(time.Second)
			d.add(greedy, start)
			d.add(exempt, start)
			if got := d.wait(greedy); got != want || d.wait(other)+d.wait(exempt) != 0 {
				t.Fatalf("it waits %v, want %v, and others must not", got, want)
			}
		}
		time.Sleep(time.Minute)
		if d.prune(); len(d.paid) != 0 {
			t.Error("a debt that is paid is remembered")
		}
	})
}
