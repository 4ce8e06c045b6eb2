package stream

import "time"

// SetKeepAlive shortens the wait for a keep-alive.
func (h *Handler) SetKeepAlive(d time.Duration) { h.keepAliveInterval = d }
