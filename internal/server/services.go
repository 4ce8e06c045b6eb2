package server

import (
	"rsscloud/cloud/engine"
	"rsscloud/transports/metrics"
	"rsscloud/transports/stream"
	"rsscloud/transports/xmpp"
)

// These functions give each transport the services that it calls, and no others.

func streamCore(e *engine.Engine) stream.Core {
	return stream.Core{
		Events:   e.Events,
		Contents: e.Contents,
		Reports:  e.Reports,
		Now:      e.Now,
	}
}

func xmppCore(e *engine.Engine) xmpp.Core {
	return xmpp.Core{
		Accounts: e.Accounts,
		Contents: e.Contents,
		Reports:  e.Reports,
		Blocks:   e.Blocks,
		Now:      e.Now,
	}
}

func metricsCore(e *engine.Engine) metrics.Core {
	return metrics.Core{
		Counters: e.Counters,
		Totals:   e.Totals,
		Poller:   e.Poller,
		Senders:  e.Senders,
	}
}
