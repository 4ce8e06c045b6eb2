package cloud

import "time"

// The defaults of the settings that an operator can change.
const (
	DefaultLease             = 24 * time.Hour
	DefaultRetention         = 7 * 24 * time.Hour
	DefaultMaxFeed           = 64 << 20
	DefaultMaxData           = 20e9
	DefaultMaxFeedsPerCaller = 200_000
	DefaultSockets           = 5632
)

const (
	// MaxURLs is the most feeds that one call may name.
	MaxURLs = 1000
	// MaxName is the length in bytes to which titles and the names of weblogs are cut. It is weblogs.com's limit.
	MaxName = 1024
	// MaxProcedure is the length in bytes of the longest method name that a notification may call.
	MaxProcedure = 256
	// MaxAliases is the most feeds that a ping reaches through one Alias.
	MaxAliases = 32
	// MaxSharedKey is the longest URL that a cluster can look up, with room for what a task's key adds to it.
	// PostgreSQL refuses an index entry of over 2,704 bytes.
	MaxSharedKey = 2600

	// MaxHubLease is the longest lease that the hub grants.
	MaxHubLease = 30 * 24 * time.Hour
	// MinRenewalPause keeps a lease of one second from causing a request every second, for ever.
	MinRenewalPause = 30 * time.Second
	// RenewalGrace is how long the notifications that are owed to an expired subscription wait for a late renewal.
	RenewalGrace = 24 * time.Hour
)
