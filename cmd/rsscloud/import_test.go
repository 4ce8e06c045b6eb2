//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/pgtest"
)

// runCommand runs import, export or backup, and returns what it printed, or its error.
func runCommand(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	parser := kong.Must(new(commands), kong.BindFor(t.Context()), kong.Bind(console{Out: &out, Err: &out}))
	command, err := parser.Parse(args)
	if err != nil {
		return "error: " + err.Error()
	}
	if err := command.Run(); err != nil {
		return "error: " + err.Error()
	}
	return out.String()
}

// nodeRecord returns one subscription as the Node server stores it.
func nodeRecord(callback, protocol, secret string, lease time.Duration) string {
	return fmt.Sprintf(`{"url": %q, "protocol": %q, "notifyProcedure": %q, "details": {"secret": %q}, "whenExpires": %q}`,
		callback, protocol, "reader.changed", secret, time.Now().Add(lease).Format(time.RFC3339))
}

// nodeFile writes the Node server's file with these records for one feed, and returns its path.
func nodeFile(t *testing.T, feed string, records ...string) string {
	path := filepath.Join(t.TempDir(), "subscriptions.v2.json")
	text := fmt.Sprintf(`{"version": 2, "feeds": {%q: {"resource": null, "subscriptions": [%s]}}}`, feed, strings.Join(records, ",\n"))
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantPrivate(t *testing.T, path string) {
	t.Helper()
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("%s is %v (%v), want mode 0600", path, info, err)
	}
}

func TestImportedSubscribersHearOfTheNextChange(t *testing.T) {
	t.Parallel()
	feed := ct.NewFeed(t)
	data := ct.NewData(t)
	rest := ct.NewReader(t, ct.REST)
	rpc := ct.NewReader(t, ct.XMLRPC)
	hub := ct.NewReader(t, ct.WebSub)
	lapsed := ct.NewReader(t, ct.REST)
	file := nodeFile(t, feed.URL,
		nodeRecord(rest.Callback, "http-post", "", time.Hour), nodeRecord(rpc.Callback, "xml-rpc", "", time.Hour), nodeRecord(hub.Callback, "websub", "key", time.Hour),
		nodeRecord(lapsed.Callback, "http-post", "", -time.Hour), nodeRecord(lapsed.Callback, "aim", "", time.Hour), nodeRecord("/notify", "http-post", "", time.Hour))
	ct.Contains(t, runCommand(t, "import", file, "--data", data),
		"3 added", "1 skipped: the lease has run out", "1 skipped: the protocol is unknown", "1 skipped: the callback must start with http")
	if !pgtest.Given() {
		wantPrivate(t, data)
	}

	c := ct.Start(t, ct.On(data))
	ct.Contains(t, runCommand(t, "import", file, "--data", data), " 0 added", "3 already here, and left")
	c.Drain()
	if n := len(rest.Attempts()) + len(rest.Tests()) + len(hub.Attempts()) + len(hub.Tests()); n > 0 {
		t.Errorf("the import sent %d calls", n)
	}
	c.Publish(feed, "news")
	rest.Want(1)
	rpc.Want(1)
	lapsed.Want(0)
	ct.Contains(t, hub.Want(1).Header.Get("X-Hub-Signature"), "sha256=")
}

func TestRenewalHidesNoChangeFromImportedSubscribers(t *testing.T) {
	t.Parallel()
	c := ct.Start(t)
	feed := ct.NewFeed(t)
	reader := ct.NewReader(t, ct.REST)
	renewing := ct.NewReader(t, ct.WebSub)
	runCommand(t, "import", nodeFile(t, feed.URL, nodeRecord(reader.Callback, "http-post", "", time.Hour)), "--data", c.Config.Data)
	feed.Post("news")
	c.Subscribe(renewing, feed.URL)
	c.Ping(ct.REST, feed.URL).WantOK()
	c.Drain()
	reader.Want(1)
}

func TestImportReachesARunningCloud(t *testing.T) {
	t.Parallel()
	c := ct.Start(t)
	feed := ct.NewFeed(t)
	reader := ct.NewReader(t, ct.REST)
	c.Publish(feed, "before anyone wanted it")
	ct.Contains(t, runCommand(t, "import", nodeFile(t, feed.URL, nodeRecord(reader.Callback, "http-post", "", time.Hour)), "--data", c.Config.Data), "1 added")
	c.Drain()
	reader.Want(0)
	c.Publish(feed, "news")
	reader.Want(1)
}

func TestImportNeverShortensOrOverwrites(t *testing.T) {
	t.Parallel()
	c := ct.Start(t)
	feed := ct.NewFeed(t)
	longer := ct.NewReader(t, ct.REST)
	shorter := ct.NewReader(t, ct.REST)
	rekeyed := ct.NewReader(t, ct.WebSub)
	for _, r := range []*ct.Reader{longer, shorter, rekeyed} {
		c.Subscribe(r, feed.URL)
	}
	file := nodeFile(t, feed.URL, nodeRecord(longer.Callback, "http-post", "", 48*time.Hour), nodeRecord(shorter.Callback, "http-post", "", time.Hour),
		nodeRecord(rekeyed.Callback, "websub", "an old key", 1000*time.Hour))
	ct.Contains(t, runCommand(t, "import", file, "--data", c.Config.Data), " 0 added", "1 already here, and given", "2 already here, and left")
	ct.Lacks(t, runCommand(t, "export", "--data", c.Config.Data), "YW4gb2xkIGtleQ") // "an old key" in base64
	c.Advance(2 * time.Hour)
	c.Publish(feed, "one")
	shorter.Want(1)
	c.Advance(30 * time.Hour)
	c.Publish(feed, "two")
	longer.Want(2)
	shorter.Want(1)
}

func TestDamagedFileChangesNothing(t *testing.T) {
	t.Parallel()
	var records []string
	for i := range 2500 { // more than a transaction takes
		records = append(records, nodeRecord(fmt.Sprint("http://reader.example/", i), "http-post", "", time.Hour))
	}
	const feed = "https://ann.example/rss.xml"
	data := ct.NewData(t)
	ct.Contains(t, runCommand(t, "import", nodeFile(t, feed, append(records, "{oops}")...), "--data", data), "error: ", "line 2501", feed, "nothing was imported")
	if left, _ := os.ReadDir(filepath.Dir(data)); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
	ct.Contains(t, runCommand(t, "import", nodeFile(t, feed, records...), "--data", data), "2,500 added")
}

func TestMovedCloudKeepsWhatIsOwedAndItsCursors(t *testing.T) {
	t.Parallel()
	for name, way := range map[string]struct {
		command  string
		from, to func(testing.TB) string
	}{
		"backup":          {"backup", ct.NewFile, ct.NewFile},
		"export":          {"export", ct.NewFile, ct.NewFile},
		"to PostgreSQL":   {"export", ct.NewFile, pgtest.NewData},
		"from PostgreSQL": {"export", pgtest.NewData, ct.NewFile},
	} {
		t.Run(name, func(t *testing.T) { testMove(t, way.command, way.from(t), way.to(t)) })
	}
}

func testMove(t *testing.T, command, from, data string) {
	old := ct.Start(t, ct.On(from)).Freeze()
	feed := ct.NewFeed(t)
	reader := ct.NewReader(t, ct.WebSub)
	old.Subscribe(reader, feed.URL)
	old.Publish(feed, "one")
	var cursor struct{ Next string }
	if err := json.Unmarshal([]byte(old.Get("/poll", "url", feed.URL, "timeout", "0").Body), &cursor); err != nil {
		t.Fatal(err)
	}
	reader.OnNotify(ct.Answer(http.StatusServiceUnavailable, ""))
	old.Publish(feed, "two")
	events := func(c *ct.Cloud) string {
		return c.Get("/poll", "url", feed.URL, "since", cursor.Next, "timeout", "0").WantStatus(http.StatusOK).Body
	}
	before := events(old)
	ct.Contains(t, before, feed.URL)

	file := data
	if command == "export" {
		file = filepath.Join(t.TempDir(), "cloud.jsonl")
	}
	ct.Contains(t, runCommand(t, command, file, "--data", old.Config.Data), "Wrote "+file)
	old.Stop()
	wantPrivate(t, file)
	if command == "export" {
		ct.Contains(t, runCommand(t, "import", file, "--data", data), "Restored the whole cloud", "Subscriptions: 1.")
		ct.Contains(t, runCommand(t, "import", file, "--data", data), "1 already here", "Only subscriptions")
	}
	reader.OnNotify(nil)
	moved := ct.Start(t, ct.On(data))
	moved.Advance(time.Minute)
	ct.Contains(t, reader.Want(2).Text, "two")
	nextCursor := regexp.MustCompile(`"next":"\d+"`) // each start jumps the event IDs forward
	if after := events(moved); nextCursor.ReplaceAllString(after, "") != nextCursor.ReplaceAllString(before, "") {
		t.Errorf("after %s, the cursor gives\n%s\nand it gave\n%s", command, after, before)
	}
	moved.Subscribe(reader, ct.NewFeed(t).URL) // which takes new ids
	moved.Publish(feed, "three")
	ct.Contains(t, reader.Want(3).Text, "three")
	if after := events(moved); strings.Count(after, feed.URL) != 2 {
		t.Errorf("after one more change, the cursor gives %s", after)
	}
}

func TestImportIntoAUsedCloudKeepsOnlyNew(t *testing.T) {
	t.Parallel()
	old, used := ct.StartFrozen(t), ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	reader := ct.NewReader(t, ct.PuSH)
	old.Hub("subscribe", reader, feed.URL, "only", "new").WantOK()
	used.Subscribe(ct.NewReader(t, ct.PuSH), feed.URL)
	file := filepath.Join(t.TempDir(), "cloud.jsonl")
	runCommand(t, "export", file, "--data", old.Config.Data)
	runCommand(t, "import", file, "--data", used.Config.Data)

	feed.Serve("/rss.xml", ct.FeedType, ct.RSS(ct.Item("second", "second"), ct.Item("first", "edited")))
	used.Announce(feed.URL)
	ct.Equal(t, "entries", ct.Titles(t, reader.Want(1).Text), []string{"second"})
}

func TestCopiesOverwriteNothingByAccident(t *testing.T) {
	t.Parallel()
	data := ct.Start(t, ct.On(ct.NewFile(t))).Config.Data
	for _, command := range []string{"export", "backup"} {
		file := nodeFile(t, "precious")
		ct.Contains(t, runCommand(t, command, file, "--data", data), "error: ", "--force")
		kept, _ := os.ReadFile(file)
		ct.Contains(t, string(kept), "precious")
		ct.Contains(t, runCommand(t, command, file, "--data", data, "--force"), "Wrote")
		ct.Contains(t, runCommand(t, command, data, "--data", data, "--force"), "the cloud's own data")
		ct.Contains(t, runCommand(t, command, data+"-wal", "--data", data, "--force"), "the cloud's own data")
	}
}

func TestConnectionStringIsNotTakenForAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, data := range []string{"host=db password=hunter2", `"postgres://ops:hunter2@db/cloud"`, "jdbc:postgresql://db/cloud?password=hunter2"} {
		for _, command := range [][]string{{"serve"}, {"status"}, {"token", "list"}, {"export"}} {
			_, err := kong.Must(new(commands)).Parse(append(command, "--data", data))
			ct.Contains(t, fmt.Sprint(err), "--data", "postgres://")
			ct.Lacks(t, fmt.Sprint(err), "hunter2")
		}
	}
}
