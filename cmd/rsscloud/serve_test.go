//go:build unix

package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"rsscloud/cloud"
	ct "rsscloud/internal/cloudtest"
)

// A binary is the path of the program, built as its users build it.
type binary string

// A process is one run of it.
type process struct {
	*ct.Client
	t        *testing.T
	cmd      *exec.Cmd
	out, log ct.Log
	exited   chan struct{}
}

// launch starts a program in a new folder, with no settings but env.
func launch(t *testing.T, env []string, program string, args ...string) *process {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append([]string{}, env...)
	return startProcess(t, cmd)
}

// startProcess starts a command that has the test's context.
func startProcess(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.out, &p.log
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // wait reads the status
	}()
	t.Cleanup(func() { <-p.exited })
	return p
}

func (b binary) serve(t *testing.T, flags ...string) *process {
	t.Helper()
	return launch(t, nil, string(b), append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...).ready()
}

var listening = regexp.MustCompile(`listening on (\S+),`)

// ready waits for serve's greeting, and points the process's Client at the address that it names.
func (p *process) ready() *process {
	p.t.Helper()
	ct.Eventually(p.t, "the greeting", func() bool { return p.done() || listening.MatchString(p.out.String()) })
	if p.done() {
		p.t.Fatalf("serve ended: %s", &p.log)
	}
	p.Client = ct.NewClient(p.t, "http://"+listening.FindStringSubmatch(p.out.String())[1])
	return p
}

func (p *process) done() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) wait() (status int) {
	p.t.Helper()
	ct.Eventually(p.t, "the process to end", p.done)
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) signal(s os.Signal) (status int) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(s); err != nil {
		p.t.Fatal(err)
	}
	return p.wait()
}

func (p *process) wantRefusal(parts ...string) {
	p.t.Helper()
	if p.wait() == 0 {
		p.t.Errorf("%v ended with status 0", p.cmd.Args[1:])
	}
	ct.Contains(p.t, p.log.String(), parts...)
}

func (p *process) awaitLog(parts ...string) {
	p.t.Helper()
	ct.Eventually(p.t, fmt.Sprintf("a log line with %q", parts), func() bool { return p.log.Count(parts...) > 0 })
}

func TestServe(t *testing.T) {
	t.Parallel()
	b := binary(filepath.Join(t.TempDir(), "rsscloud"))
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", string(b), ".")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build: %v\n%s", err, out)
	}
	for name, test := range map[string]func(*testing.T){
		"greets and guards by default":          b.greetsAndGuards,
		"prints tags for its public URL":        b.printsTags,
		"takes flags and the environment":       b.takesSettings,
		"refuses bad settings by name":          b.refusesBadSettings,
		"refuses what another server holds":     b.refusesWhatIsHeld,
		"manages tokens while serving":          b.managesTokensWhileServing,
		"manages hubs while serving":            b.managesHubsWhileServing,
		"keeps uploads through kill -9":         b.keepsUploads,
		"reports its status":                    b.reportsStatus,
		"logs JSON without secrets":             b.logsJSONWithoutSecrets,
		"stops cleanly on a signal":             b.stopsCleanly,
		"keeps registrations through kill -9":   b.keepsRegistrations,
		"keeps promises through kill -9":        b.keepsPromises,
		"reports no success on a full disk":     b.failsOnAFullDisk,
		"bounds its memory under endless feeds": b.boundsMemory,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (b binary) greetsAndGuards(t *testing.T) {
	p := b.serve(t)
	feed := ct.NewFeed(t)
	port := strings.TrimPrefix(p.URL, "http://127.0.0.1:")
	ct.Contains(t, p.out.String(), `<cloud domain="127.0.0.1" port="`+port+`" path="/pleaseNotify"`, `rel="hub" href="`+p.URL+`/websub"`, "--local")
	ct.Contains(t, p.out.String(), `rel="self" href="YOUR_FEED"`)
	if _, err := os.Stat(filepath.Join(p.cmd.Dir, "rsscloud.db")); err != nil {
		t.Error(err)
	}
	p.Ping(ct.REST, feed.URL).WantRefusal("--allow-net")
	p.awaitLog("ping", feed.URL, "--allow-net")
	if feed.Connections() > 0 {
		t.Error("the cloud reached loopback without --allow-net")
	}
}

func (b binary) printsTags(t *testing.T) {
	p := b.serve(t, "--public-url", "https://Cloud.Example.com/push/")
	ct.Contains(t, p.out.String(), `domain="cloud.example.com" port="80" path="/push/pleaseNotify"`, `href="https://cloud.example.com/push/websub"`)
	ct.Contains(t, p.Get("/soap?wsdl").WantOK().Body, `"https://cloud.example.com/push/soap"`)
	ct.Contains(t, b.serve(t, "--public-url", "https://cloud.example.com", "--cloud-port", "8080").out.String(), `port="8080"`)
}

func (b binary) takesSettings(t *testing.T) {
	site := ct.NewSite(t)
	r := ct.NewReader(t, ct.SOAP)
	data := ct.NewFile(t)
	p := launch(t, []string{
		"RSSCLOUD_LISTEN=127.0.0.1:0", "RSSCLOUD_DATA=" + data, "RSSCLOUD_LEASE=1h", "RSSCLOUD_LIST_ALL=true", "RSSCLOUD_TRUSTED_PROXY=127.0.0.0/8",
		"RSSCLOUD_ALLOW_NET=" + site.Addr.Addr().String() + "," + r.Addr.Addr().String() + "/32",
	}, string(b), "serve", "--lease", "90m", "--topics", site.URL+"/a/", "--topics", site.URL+"/b/", "--max-feed", "1KiB").ready()
	ct.Contains(t, p.out.String(), data)

	feed := site.Feed("/b/rss.xml")
	proxied := p.With("X-Forwarded-For", r.Addr.Addr().String())
	ct.Contains(t, proxied.PleaseNotify(ct.REST, r.Registration(feed.URL)).WantOK().Message, "90 minutes")
	p.Register(ct.REST, r, site.Feed("/c/rss.xml").URL).WantRefusal("--topics")
	p.Register(ct.REST, r, site.Serve("/a/big.xml", ct.FeedType, ct.RSS(strings.Repeat(" ", 1024)))).WantRefusal("1024", "--max-feed")
	feed.Post("news")
	p.XMLRPC("weblogUpdates.extendedPing", "Unlinked", site.URL, feed.URL).WantOK()
	r.Await(1)
	ct.Contains(t, p.Get("/changes.xml").Body, "Unlinked")
}

func (b binary) refusesBadSettings(t *testing.T) {
	for _, tc := range []struct{ flags, names string }{
		{"--local --listen :0", "--local --listen"},
		{"--local --listen [::]:0", "--local --listen"},
		{"--local --public-url https://cloud.example.com", "--local --public-url"},
		{"--local --listen 127.0.0.1:0 --listen :0", "--local --listen :0"},
		{"--local --listen-tls :0 --tls-cert c --tls-key k", "--local --listen-tls"},
		{"--listen-tls 127.0.0.1:0", "--tls-cert --acme"},
		{"--listen-tls 127.0.0.1:0 --tls-cert c", "--tls-key"},
		{"--listen-tls 127.0.0.1:0 --tls-cert missing.pem --tls-key k", "--tls-cert missing.pem"},
		{"--tls-cert c --tls-key k", "--listen-tls"},
		{"--listen-tls 127.0.0.1:0 --acme --acme-directory https://127.0.0.1:1", "--acme --public-url"},
		{"--listen 5337", "--listen HOST:PORT"},
		{"--public-url cloud.example.com", "--public-url http"},
		{"--allow-net 10.0.0.0/33", "--allow-net 10.0.0.0/33"},
		{"--topics blog.example.com", "--topics http"},
		{"--lease 0s", "--lease"},
		{"--poll 10ms", "--poll"},
		{"--max-data lots", "--max-data lots"},
		{"--data missing/rsscloud.db", "--data missing"},
	} {
		launch(t, []string{"RSSCLOUD_LISTEN=127.0.0.1:0"}, string(b), strings.Fields("serve "+tc.flags)...).wantRefusal(strings.Fields(tc.names)...)
	}
	launch(t, []string{"RSSCLOUD_LOCAL=true", "RSSCLOUD_LISTEN=:0"}, string(b), "serve").wantRefusal("--local", "--listen")
}

func (b binary) refusesWhatIsHeld(t *testing.T) {
	data := ct.NewFile(t)
	first := b.serve(t, "--local", "--data", data)
	launch(t, nil, string(b), "serve", "--listen", "127.0.0.1:0", "--data", data).wantRefusal("--data", "in use by another rsscloud")
	launch(t, nil, string(b), "serve", "--listen", strings.TrimPrefix(first.URL, "http://")).wantRefusal("--listen", "in use")
	first.Subscribe(ct.NewReader(t, ct.REST), ct.NewFeed(t).URL)
}

func (b binary) stopsCleanly(t *testing.T) {
	data := ct.NewData(t)
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.XMLRPC)
	for i, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		p := b.serve(t, "--local", "--data", data)
		gate := ct.NewGate(t)
		p.Subscribe(r, feed.URL)
		r.OnNotify(gate.Hold)
		feed.Post(signal.String())
		p.Ping(ct.REST, feed.URL).WantOK()
		gate.Await(1)
		if err := p.cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		p.awaitLog("stopping")
		gate.Open()
		if status := p.wait(); status != 0 {
			t.Errorf("status %d after %s: %s", status, signal, &p.log)
		}
		r.Want(i + 1)
		ct.Lacks(t, p.log.String(), "ERROR")
	}
}

// wantAllTold starts a cloud on old data, and checks that a change reaches the readers.
func (b binary) wantAllTold(t *testing.T, data string, feed *ct.Feed, readers []*ct.Reader) {
	t.Helper()
	feed.Post("news")
	b.serve(t, "--local", "--data", data).Ping(ct.REST, feed.URL).WantOK()
	for _, r := range readers {
		r.Await(1)
	}
}

func (b binary) keepsRegistrations(t *testing.T) {
	data := ct.NewData(t)
	feed := ct.NewFeed(t)
	site := ct.NewSite(t)
	p := b.serve(t, "--local", "--data", data)
	readers := make([]*ct.Reader, 50)
	for i := range readers {
		readers[i] = site.Reader(ct.Thin()[i%3], fmt.Sprint("/", i))
		p.Subscribe(readers[i], feed.URL)
	}
	p.signal(syscall.SIGKILL)
	b.wantAllTold(t, data, feed, readers)
}

// keepsPromises kills the cloud with a check, a notification and a verification all under way.
func (b binary) keepsPromises(t *testing.T) {
	data := ct.NewData(t)
	gate := ct.NewGate(t)
	p := b.serve(t, "--local", "--data", data)
	checked := ct.NewFeed(t)
	slow := ct.NewFeed(t)
	owed := ct.NewReader(t, ct.PuSH)
	waiting := ct.NewReader(t, ct.REST)
	unverified := ct.NewReader(t, ct.WebSub)
	p.Subscribe(owed, checked.URL)
	p.Subscribe(waiting, slow.URL)
	owed.OnNotify(gate.Hold)
	slow.OnFetch(gate.Hold)
	unverified.OnTest(gate.Hold)
	p.Subscribe(unverified, checked.URL)
	for _, feed := range []*ct.Feed{checked, slow} {
		feed.Post("news")
		p.Ping(ct.REST, feed.URL).WantOK()
	}
	gate.Await(3)
	p.signal(syscall.SIGKILL)
	owed.OnNotify(nil)
	slow.OnFetch(nil)
	unverified.OnTest(nil)

	b.serve(t, "--local", "--data", data)
	ct.Contains(t, owed.Await(1).Text, "news")
	waiting.Await(1)
	ct.Contains(t, unverified.Await(1).Text, "news")
}

// failsOnAFullDisk fakes a full disk by limiting the size of files. Unlike a folder's permissions, that binds root too.
func (b binary) failsOnAFullDisk(t *testing.T) {
	data := ct.NewFile(t)
	feed := ct.NewFeed(t)
	site := ct.NewSite(t)
	p := launch(t, nil, "/bin/sh", "-c", `ulimit -f 1000 && exec "$0" serve --local --listen 127.0.0.1:0 --data "$1"`, string(b), data).ready()
	var accepted []*ct.Reader
	for refused := 0; refused < 3; {
		r := site.Reader(ct.REST, fmt.Sprint("/", len(accepted), "/", refused))
		reply := p.Register(ct.Thin()[refused], r, feed.URL)
		if !reply.OK {
			reply.WantStatus(http.StatusServiceUnavailable).WantRefusal("could not store")
			refused++
			continue
		}
		accepted = append(accepted, r)
		if len(accepted) > 1000 {
			t.Fatal("the disk never filled")
		}
	}
	if len(accepted) == 0 {
		t.Fatal("the disk was full from the start")
	}
	p.Ping(ct.WebSub, feed.URL).WantStatus(http.StatusServiceUnavailable)
	p.Hub("subscribe", site.Reader(ct.WebSub, "/websub"), feed.URL).WantStatus(http.StatusServiceUnavailable)
	p.awaitLog("ERROR", "store failed")
	// The room that is left may hold a few more probes, which are small.
	ct.Eventually(t, "/healthz to fail", func() bool { return p.Get("/healthz").Status == http.StatusServiceUnavailable })
	p.signal(syscall.SIGKILL)
	b.wantAllTold(t, data, feed, accepted)
}

func (b binary) boundsMemory(t *testing.T) {
	p := b.serve(t, "--local", "--max-feed", "8MiB")
	r := ct.NewReader(t, ct.REST)
	status := fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)
	if _, err := os.Stat(status); err != nil {
		t.Skip("this system does not report peak memory in /proc")
	}
	feeds := make([]*ct.Feed, 20)
	fields := []string{"hub.mode", "publish"}
	for i := range feeds {
		feeds[i] = ct.NewFeed(t)
		p.Subscribe(r, feeds[i].URL)
		feeds[i].OnFetch(ct.Endless)
		fields = append(fields, "hub.url", feeds[i].URL)
	}
	p.Post("/websub", fields...).WantOK()
	for _, feed := range feeds {
		ct.Eventually(t, "a fetch to end", func() bool { return len(p.History(feed.URL, cloud.RecordPing)) > 0 })
		ct.Contains(t, p.Last(feed.URL, cloud.RecordPing).Detail, "--max-feed")
	}
	text, err := os.ReadFile(status)
	if err != nil {
		t.Fatal(err)
	}
	var kB int
	_, peak, _ := strings.Cut(string(text), "VmHWM:")
	if _, err := fmt.Sscan(peak, &kB); err != nil || kB > 100_000 {
		t.Errorf("peak memory is %d kB (%v) after 160 MiB of feeds, want under 100 MB", kB, err)
	}
}
