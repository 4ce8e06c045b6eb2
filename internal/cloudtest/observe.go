package cloudtest

import (
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// FeedsOf returns the feed that each request names, in the same order.
func FeedsOf(requests []*Request) (feeds []string) {
	for _, r := range requests {
		feeds = append(feeds, r.Feed)
	}
	return feeds
}

// LastTest returns the last of the reader's Tests, and ends the test if there is none.
func LastTest(t *testing.T, r *Reader) *Request {
	t.Helper()
	tests := r.Tests()
	if len(tests) == 0 {
		t.Fatalf("%s was never verified", r.Path)
	}
	return tests[len(tests)-1]
}

// Told returns the number of successful deliveries in a feed's history. It sums all records, because a slow delivery
// is recorded apart from its fan-out.
func Told(c *Cloud, feed string) (n int) {
	for _, r := range c.History(feed, "") {
		n += r.Told
	}
	return n
}

// Scrape reads the cloud's metrics with Prometheus' own parser. It returns each value under its name and labels.
func Scrape(t *testing.T, c *Cloud) map[string]float64 {
	t.Helper()
	reply := NewClient(t, "http://"+c.Server.MetricsAddr.String()).Get("/metrics").WantOK()
	Equal(t, "the format", expfmt.ResponseFormat(reply.Header).FormatType(), expfmt.TypeTextPlain)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(reply.Body))
	Must(t, err)
	values := map[string]float64{}
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(new(expfmt.DecodeOptions), family)
		Must(t, err)
		for _, s := range samples {
			values[s.Metric.String()] = float64(s.Value)
		}
	}
	return values
}
