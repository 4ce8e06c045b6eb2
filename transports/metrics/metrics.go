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

// NewHandler serves /metrics. openStreams returns the number of open streams and long polls.
func NewHandler(core Core, openStreams func() int) http.Handler {
	started := time.Now()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		var e exposition
		e.counters(core.Counters.Counts())
		// If the store fails, its figures are left out and the scrape goes on, because the other figures are needed
		// most at such a time. The core has logged the error.
		if totals, err := core.Totals.Get(r.Context()); err == nil {
			e.totals(totals)
		}
		if delay, _, err := core.Poller.Delay(r.Context()); err == nil {
			e.gauge("rsscloud_poll_delay_seconds", "How long the most overdue poll has waited to start.", int64(delay.Seconds()))
		}
		e.gauge("rsscloud_open_streams", "Streams and long polls that are open.", int64(openStreams()))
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

// An exposition is the text of one scrape. Its names, labels and help texts are all constants that need no escaping.
type exposition struct{ strings.Builder }

func (e *exposition) counters(n stats.Counts) {
	labelledCounter(e, "rsscloud_pings_total", "Pings, one for each URL named.", "outcome", n.Pings)
	labelledCounter(e, "rsscloud_polls_total", "Polls and safety checks.", "outcome", n.Polls)
	e.counter("rsscloud_changes_total", "Changes found.", n.Changes)
	e.counter("rsscloud_registrations_total", "Subscriptions granted or renewed.", n.Registrations)
	labelledCounter(e, "rsscloud_notifications_total", "Notifications delivered.", "protocol", n.Delivered)
	labelledCounter(e, "rsscloud_notification_failures_total", "Attempts at notifications that failed.", "cause", n.Failures)
	labelledCounter(e, "rsscloud_relays_total", "Tries at passing a weblog ping on to a relay.", "outcome", n.Relays)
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
	goroutines := int64(samples[0].Value.Uint64())
	liveHeap := int64(samples[1].Value.Uint64())
	mapped := int64(samples[2].Value.Uint64())
	released := int64(samples[3].Value.Uint64())
	e.gauge("go_goroutines", "Goroutines that exist.", goroutines)
	e.gauge("go_gc_heap_live_bytes", "Heap in use after the last collection.", liveHeap)
	e.gauge("rsscloud_runtime_memory_bytes", "Memory that the Go runtime holds.", mapped-released)
	if bytes, ok := residentMemory(); ok {
		e.gauge("process_resident_memory_bytes", "Resident memory, with SQLite's and the program's own.", bytes)
	}
}

func (e *exposition) family(name, kind, help string) {
	fmt.Fprintf(e, "# HELP %s %s\n", name, help)
	fmt.Fprintf(e, "# TYPE %s %s\n", name, kind)
}

func (e *exposition) gauge(name, help string, value int64) {
	e.family(name, "gauge", help)
	fmt.Fprintln(e, name, value)
}

func (e *exposition) counter(name, help string, value int64) {
	e.family(name, "counter", help)
	fmt.Fprintln(e, name, value)
}

func labelledCounter[K cloud.Outcome | cloud.Protocol | cloud.Cause](e *exposition, name, help, label string, values map[K]int64) {
	e.family(name, "counter", help)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(e, "%s{%s=\"%v\"} %d\n", name, label, key, values[key])
	}
}

func (e *exposition) histogram(name, help string, h stats.Histogram) {
	e.family(name, "histogram", help)
	bounds := stats.LatencyBounds()
	var total int64
	for i, count := range h.Counts {
		bound := "+Inf"
		if i < len(bounds) {
			bound = strconv.FormatFloat(bounds[i].Seconds(), 'f', -1, 64)
		}
		total += count
		fmt.Fprintf(e, "%s_bucket{le=%q} %d\n", name, bound, total)
	}
	fmt.Fprintf(e, "%s_sum %f\n", name, float64(h.Micros)/1e6)
	fmt.Fprintf(e, "%s_count %d\n", name, total)
}

// residentMemory reads the process's resident size from /proc, as proc_pid_statm(5) describes it. It reports false on
// systems that have no such file.
func residentMemory() (bytes int64, ok bool) {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, false
	}
	var totalPages, residentPages int64
	if _, err := fmt.Sscan(string(statm), &totalPages, &residentPages); err != nil {
		return 0, false
	}
	return residentPages * int64(os.Getpagesize()), true
}
