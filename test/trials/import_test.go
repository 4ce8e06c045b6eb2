//go:build trials && linux

package trials

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"
)

// writeNodeFile writes a million subscriptions, indented as the Node server does.
func writeNodeFile(tb testing.TB, path string) {
	file, err := os.Create(path)
	must(tb, err)
	defer file.Close()
	w := bufio.NewWriter(file)
	now := time.Now().UTC()
	const iso = "2006-01-02T15:04:05.000Z"
	comma := func(i int) string { return ","[:min(i, 1)] }
	fmt.Fprint(w, "{\n  \"version\": 2,\n  \"feeds\": {")
	for i := range millionFeeds {
		fmt.Fprintf(w, `%s
    "https://blog-%x.example/rss.xml": {
      "resource": {
        "lastHash": "5f1c0e9a7b3d42c8a6e4f0b19d2c7a35",
        "lastSize": 4120
      },
      "subscriptions": [`, comma(i), uint32(i)*2654435761)
		for j := range readersEach {
			fmt.Fprintf(w, `%s
        {
          "url": "http://reader-%d.example:8081/notify/%d",
          "protocol": %q,
          "ctUpdates": 3,
          "ctErrors": 0,
          "ctConsecutiveErrors": 0,
          "whenCreated": %[5]q,
          "whenLastUpdate": %[5]q,
          "whenLastError": null,
          "whenExpires": %q
        }`, comma(j), (i+j)%5000, j, []string{"http-post", "xml-rpc", "websub"}[j%3], now.Format(iso), now.Add(25*time.Hour).Format(iso))
		}
		fmt.Fprint(w, "\n      ]\n    }")
	}
	fmt.Fprint(w, "\n  }\n}")
	must(tb, w.Flush())
}

func BenchmarkScaleImport(b *testing.B) {
	w := begin(b)
	dir := b.TempDir()
	rsscloud, err := program()
	must(b, err)
	run := func(want string, args ...string) (seconds, peakMB float64) {
		// A child's peak starts from its parent's, which earlier benchmarks have raised.
		debug.FreeOSMemory()
		must(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
		cmd := exec.Command(rsscloud, args...)
		var out []byte
		seconds = timed(func() { out, err = cmd.CombinedOutput() }).Seconds()
		if err != nil || !strings.Contains(string(out), want) {
			b.Fatalf("%s: %v\n%s", args[0], err, out)
		}
		return seconds, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
	}
	report := func(name, want string, args ...string) {
		seconds, peak := run(want, args...)
		figure(name, "%.1f s, %.0f MB at the peak", seconds, peak)
	}
	node, export := filepath.Join(dir, "subscriptions.v2.json"), filepath.Join(dir, "export.jsonl")
	writeNodeFile(b, node)
	seconds, peak := run("1,000,000 added", "import", node, "--data", w.data)
	atMost(fmt.Sprintf("importing 1,000,000 from %d MB", fileSize(b, node)/1e6), seconds, 30, " s")
	atMost("  peak resident memory", peak, 60, " MB")
	report("backup", "Wrote", "backup", filepath.Join(dir, "backup.db"), "--data", w.data)
	report("export", "Wrote", "export", export, "--data", w.data)
	report("importing the export", "Subscriptions: 1,000,000", "import", export, "--data", filepath.Join(dir, "restored.db"))
}
