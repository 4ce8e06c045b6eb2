package entries

import (
	"bufio"
	"encoding/json"
	"flag"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"testing"

	ct "rsscloud/internal/cloudtest"
)

var (
	release      = flag.String("release", "", "a released binary, for TestWriteUpgradeSample to run")
	sampleFormat = flag.Int("sample-format", 0, "that release's data format")
	samplePath   = flag.String("sample", "", "the new file for that release to write")
)

// TestWriteUpgradeSample has a released binary write a sample for testdata/upgrade.
func TestWriteUpgradeSample(t *testing.T) {
	if *release == "" {
		t.Skip("this writes a sample; see testdata/upgrade/README.md")
	}
	c := serveRelease(t)
	site := ct.NewSite(t, ct.At(netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), samplePort)))
	for _, f := range sampleFeeds(*sampleFormat) {
		s, thin := f.scene(t, nil, site)
		versions := f.versions()
		s.put(versions[0]...)
		c.Subscribe(thin, s.url)
		subscriptions := 1
		for _, r := range s.readers {
			r.subscribe(c)
			if !r.stream {
				subscriptions++
			}
		}
		ct.Eventually(t, "every subscription to be verified", func() bool {
			var page struct{ Subscribers int }
			ct.Must(t, json.Unmarshal([]byte(c.Get("/api/feed", "url", s.url).WantOK().Body), &page))
			return page.Subscribers == subscriptions
		})
		for i, list := range versions[1:] {
			s.setDown(i > 0)
			s.put(list...)
			c.Ping(ct.REST, s.url).WantOK()
			thin.Await(i + 1)
			for _, r := range s.readers {
				if !r.stream {
					ct.Eventually(t, "an attempt to notify "+r.name, func() bool { return len(r.callback.Attempts()) > min(i, 1) })
				}
			}
		}
	}
}

// serveRelease runs the release until the test ends, and then lets it finish its work.
func serveRelease(t *testing.T) *ct.Client {
	cmd := exec.Command(*release, "serve", "--local", "--listen", "127.0.0.1:0", "--data", *samplePath)
	cmd.Stderr = t.Output()
	out, err := cmd.StdoutPipe()
	ct.Must(t, err)
	ct.Must(t, cmd.Start())
	t.Cleanup(func() {
		ct.Must(t, cmd.Process.Signal(os.Interrupt))
		ct.Must(t, cmd.Wait())
	})
	greeting, err := bufio.NewReader(out).ReadString('\n')
	ct.Must(t, err)
	return ct.NewClient(t, "http://"+regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(greeting))
}
