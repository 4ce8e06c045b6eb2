package rates

import (
	"testing"
	"time"
)

func TestRefundNeverOverfillsABucket(t *testing.T) {
	l, now := New[string](time.Second, 10, 100), time.Now()
	if !l.AllowN("ann", now, 10) || l.Allow("ann", now) {
		t.Fatal("the bucket did not hold exactly its burst")
	}
	l.Refund("ann", now, 4)
	if l.AllowN("ann", now, 5) || !l.AllowN("ann", now, 4) {
		t.Error("the refund was not exactly four tokens")
	}
	l.Refund("ann", now, 50)
	if !l.AllowN("ann", now, 10) || l.Allow("ann", now) {
		t.Error("after a large refund the bucket did not hold exactly its burst")
	}
}

func TestChargePastTheBurstBecomesADelay(t *testing.T) {
	l, now := New[string](time.Second, 10, 100), time.Now()
	l.Charge("ann", now, 35)
	if ann, bob := l.Delay("ann", now), l.Delay("bob", now); ann != 25*time.Second || bob != 0 {
		t.Errorf("ann waits %v and bob %v, want 25s and 0", ann, bob)
	}
}
