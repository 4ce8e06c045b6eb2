//go:build interop

package interop

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// build runs a build tool with the caller's environment, so that it finds Go's caches.
func build(t *testing.T, dir string, env []string, name string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// wantWorking tries an installed program in folders of its own.
func wantWorking(t *testing.T, program, version string) {
	t.Helper()
	if got := run(t, t.TempDir(), program, "version"); !regexp.MustCompile(`^rsscloud ` + version).MatchString(got) {
		t.Errorf("its version is %q, want %s", got, version)
	}
	run(t, t.TempDir(), program, "demo")
	address := start(t, t.TempDir(), program, "serve", "--listen", "127.0.0.1:0").await(`listening on (\S+),`)[1]
	if front := get(t, "http://"+address, nil); front.status != http.StatusOK || !strings.Contains(front.body, "/pleaseNotify") {
		t.Errorf("its front page is %d:\n%s", front.status, front.body)
	}
}

func TestPackages(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	build(t, "../..", []string{"VERSION=v1.2.3-rc1"}, "packaging/build", dir)
	arch := run(t, dir, "dpkg", "--print-architecture")

	tarball := "rsscloud-1.2.3-rc1-linux-" + arch
	run(t, dir, "tar", "-xf", tarball+".tar.gz")
	wantWorking(t, filepath.Join(dir, tarball, "rsscloud"), "1.2.3-rc1,")

	deb := "rsscloud_1.2.3-rc1_" + arch + ".deb"
	if fields := run(t, dir, "dpkg-deb", "--field", deb, "Version", "Depends"); !strings.Contains(fields, "1.2.3~rc1") || !strings.Contains(fields, "libc6 (>=") {
		t.Errorf("the package says:\n%s", fields)
	}
	run(t, dir, "dpkg-deb", "--extract", deb, "root")
	program := filepath.Join(dir, "root/usr/bin/rsscloud")
	wantWorking(t, program, "1.2.3-rc1,")

	unit := filepath.Join(dir, "rsscloud.service")
	writeFile(t, unit, edited(t, filepath.Join(dir, "root/lib/systemd/system/rsscloud.service"), "/usr/bin/rsscloud", program))
	// It only warns of a setting that it does not know.
	if out, err := command(t.Context(), dir, "systemd-analyze", "verify", unit).CombinedOutput(); err != nil || strings.Contains(string(out), "rsscloud") {
		t.Errorf("systemd-analyze verify: %v\n%s", err, out)
	}
	run(t, dir, "systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
}

func TestGoInstallFromAClone(t *testing.T) {
	t.Parallel()
	clone := filepath.Join(t.TempDir(), "rsscloud")
	bin := t.TempDir()
	build(t, "../..", nil, "git", "clone", "--quiet", ".", clone)
	build(t, clone, []string{"GOBIN=" + bin}, "go", "install", "-buildvcs=true", "./cmd/rsscloud")
	check(t, os.RemoveAll(clone))
	wantWorking(t, filepath.Join(bin, "rsscloud"), `v\d+\.\d+\.\d+`)
}

// edited returns a shipped file with some of its text replaced, all of which must be there.
func edited(t *testing.T, path string, oldAndNew ...string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	for i := 0; i < len(oldAndNew); i += 2 {
		if !strings.Contains(string(text), oldAndNew[i]) {
			t.Fatalf("%s no longer says %q", path, oldAndNew[i])
		}
	}
	return strings.NewReplacer(oldAndNew...).Replace(string(text))
}
