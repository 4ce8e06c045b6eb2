package client

import (
	"time"

	"rsscloud/transports/internal/httptime"
)

// Age returns how long a cache says that it has held the resource; zero if none says.
func (r Resource) Age() time.Duration { return httptime.Age(r.Header) }

// Freshness returns how long a shared cache may serve the resource without asking for it again.
func (r Resource) Freshness() time.Duration { return httptime.Freshness(r.Header) }
