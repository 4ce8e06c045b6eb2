// Package wait has a sleep that a context can cut short.
package wait

import (
	"context"
	"time"
)

// Sleep waits for d in real time. It returns true if ctx lasted that long, and false as soon as ctx ends.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
