package eventlog

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"rsscloud/cloud"
)

func TestANetworkWaitsForTheTimeThatItsQueriesTook(t *testing.T) {
	quota := newTimeQuota()
	synctest.Test(t, func(t *testing.T) {
		greedy, other := cloud.Caller{Addr: netip.MustParseAddr("192.0.2.1")}, cloud.Caller{Addr: netip.MustParseAddr("192.0.2.2")}
		exempt := cloud.Caller{Addr: netip.MustParseAddr("192.0.2.3"), Unlimited: true}
		for _, want := range []time.Duration{0, 0, 7 * time.Second} {
			start := time.Now()
			time.Sleep(time.Second)
			quota.charge(greedy, start)
			quota.charge(exempt, start)
			if got := quota.delay(greedy).Round(time.Millisecond); got != want || quota.delay(other)+quota.delay(exempt) != 0 {
				t.Fatalf("it waits %v, want %v, and others must not", got, want)
			}
		}
		time.Sleep(time.Minute)
		if got := quota.delay(greedy); got != 0 {
			t.Errorf("a minute later it still waits %v", got)
		}
	})
}
