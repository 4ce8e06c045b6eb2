//go:build trials && linux

package trials

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

var cloudProfile = flag.String("cloud-profile", "", "write a CPU profile of a benchmark's last cloud to this file")

// buildWithProfiler builds the program with testdata/profiler.go among its files.
func buildWithProfiler(dir string) (string, error) {
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	added := filepath.Join(here, "../../cmd/rsscloud/profiler.go")
	replace, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{added: filepath.Join(here, "testdata/profiler.go")}})
	if err != nil {
		return "", err
	}
	overlay := filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(overlay, replace, 0o600); err != nil {
		return "", err
	}
	return build(dir, "-overlay", overlay)
}

// measure returns how long do takes, and the processor time that the cloud uses meanwhile. Any profile starts afresh,
// so that it leaves out the benchmark's preparation.
func (p *process) measure(do func()) (took, cpu time.Duration) {
	if *cloudProfile != "" {
		must(p.tb, p.cmd.Process.Signal(syscall.SIGUSR1))
	}
	before := p.cpu()
	took = timed(do)
	return took, p.cpu() - before
}

// endWithProfile has the process write its profile and end.
func (p *process) endWithProfile() {
	p.end(syscall.SIGUSR2)
	if !p.cmd.ProcessState.Success() {
		p.tb.Errorf("the cloud wrote no profile (%s):\n%s", p.cmd.ProcessState, p.logTail())
	}
}
