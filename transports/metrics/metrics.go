// Package metrics serves a cloud's figures in Prometheus' text format, version 0.0.4. Prometheus' client library would
// add over a megabyte to the resident memory of every server, scraped or not.
package metrics

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/delivery"
	"rsscloud/cloud/poll"
	"rsscloud/cloud/stats"
	"rsscloud/transports/internal/inbound"
)

// Core holds the services of the cloud that this package calls.
type Core struct {
	Counters *stats.Counters
	Totals   *stats.Totals
	Poller   *poll.Poller
	Senders  delivery.Senders
}

// NewHandler serves /metrics. streams returns how many are open.
func NewHandler(core Core, streams func() int) http.Handler {
	started := time.Now()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		var e exposition
		e.counters(core.Counters.Counts())
		// The rest is most wanted just when the store has failed. The core has logged why.
		if totals, err := core.Totals.Get(r.Context()); err == nil {
			e.totals(totals)
		}
		if delay, _, err := core.Poller.Delay(r.Context()); err == nil {
			e.gauge("rsscloud_poll_delay_seconds", "How long the most overdue poll has waited to start.", int64(delay.Seconds()))
		}
		e.gauge("rsscloud_open_streams", "Streams and long polls that are open.", int64(streams()))
		var connected int64
		if core.Senders.CanSend(cloud.XMPP) {
			connected = 1
		}
		e.gauge("rsscloud_xmpp_connected", "Whether this process is connected to its XMPP server.", connected)
		e.gauge("process_start_time_seconds", "When the server started, in Unix seconds.", started.Unix())
		e.runtime()
		inbound.Reply(w, http.StatusOK, "text/plain; version=0.0.4; charset=utf-8", e.String())
	})
	return mux
}

// An exposition is the text of one scrape. Its names, labels and helps are all constants that need no escape.
type exposition struct{ strings.Builder }

func (e *exposition) counters(n stats.Counts) {
	labelled(e, "rsscloud_pings_total", "Pings, one for each URL named.", "outcome", n.Pings)
	labelled(e, "rsscloud_polls_total", "Polls and safety checks.", "outcome", n.Polls)
	e.counter("rsscloud_changes_total", "Changes found.", n.Changes)
	e.counter("rsscloud_registrations_total", "Subscriptions granted or renewed.", n.Registrations)
	labelled(e, "rsscloud_notifications_total", "Notifications delivered.", "protocol", n.Delivered)
	labelled(e, "rsscloud_notification_failures_total", "Attempts at notifications that failed.", "cause", n.Failures)
	labelled(e, "rsscloud_relays_total", "Tries at passing a weblog ping on to a relay.", "outcome", n.Relays)
	e.histogram("rsscloud_notification_latency_seconds", "Time from a change to the subscriber's answer.", n.Latency)
}

func (e *exposition) totals(t cloud.Totals) {
	e.gauge("rsscloud_feeds", "Feeds known.", t.Feeds)
	e.gauge("rsscloud_subscriptions", "Subscriptions stored.", t.Subscriptions)
	e.gauge("rsscloud_owed_notifications", "Notifications that wait for a retry.", t.Owed)
	e.gauge("rsscloud_fanouts", "Fan-outs that are not finished.", t.FanOuts)
	e.gauge("rsscloud_database_bytes", "Size of the data, as counted against --max-data.", t.Bytes)
}

func (e *exposition) runtime() {
	samples := []metrics.Sample{
		{Name: "/sched/goroutines:goroutines"},
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	e.gauge("go_goroutines", "Goroutines that exist.", value(0))
	e.gauge("go_gc_heap_live_bytes", "Heap in use after the last collection.", value(1))
	e.gauge("rsscloud_runtime_memory_bytes", "Memory that the Go runtime holds.", value(2)-value(3))
	if bytes, ok := residentMemory(); ok {
		e.gauge("process_resident_memory_bytes", "Resident memory, with SQLite's and the program's own.", bytes)
	}
}

func (e *exposition) family(name, kind, help string) {
	fmt.Fprintf(e, "# HELP %[1]s %[3]s\n# TYPE %[1]s %[2]s\n", name, kind, help)
}

func (e *exposition) gauge(name, help string, value int64) {
	e.family(name, "gauge", help)
	fmt.Fprintln(e, name, value)
}

func (e *exposition) counter(name, help string, value int64) {
	e.family(name, "counter", help)
	fmt.Fprintln(e, name, value)
}

func labelled[K cloud.Outcome | cloud.Protocol | cloud.Cause](e *exposition, name, help, label string, values map[K]int64) {
	e.family(name, "counter", help)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(e, "%s{%s=\"%v\"} %d\n", name, label, key, values[key])
	}
}

func (e *exposition) histogram(name, help string, h stats.Histogram) {
	e.family(name, "histogram", help)
	bounds, total := stats.LatencyBounds(), int64(0)
	for i, count := range h.Counts {
		bound := "+Inf"
		if i < len(bounds) {
			bound = strconv.FormatFloat(bounds[i].Seconds(), 'f', -1, 64)
		}
		total += count
		fmt.Fprintf(e, "%s_bucket{le=%q} %d\n", name, bound, total)
	}
	fmt.Fprintf(e, "%[1]s_sum %[2]f\n%[1]s_count %[3]d\n", name, float64(h.Micros)/1e6, total)
}

// residentMemory is known where there is a /proc, as proc_pid_statm(5) describes it.
func residentMemory() (bytes int64, ok bool) {
	var size, pages int64
	statm, _ := os.ReadFile("/proc/self/statm")
	_, err := fmt.Sscan(string(statm), &size, &pages)
	return pages * int64(os.Getpagesize()), err == nil
}
