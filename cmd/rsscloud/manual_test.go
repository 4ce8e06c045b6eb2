//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

const repository = "../.."

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// manual returns the text of each page, by its path.
func manual(t *testing.T) map[string]string {
	top, _ := filepath.Glob(repository + "/*.md")
	guides, _ := filepath.Glob(repository + "/docs/*.md")
	if len(top) == 0 || len(guides) == 0 {
		t.Fatal("the manual is not there")
	}
	pages := map[string]string{}
	for _, path := range append(top, guides...) {
		pages[path] = readFile(t, path)
	}
	return pages
}

var fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

// A block is the shell commands between two fences of a page.
type block struct{ page, text string }

func shellBlocks(t *testing.T) (blocks []block) {
	for path, text := range manual(t) {
		for _, m := range fenced.FindAllStringSubmatch(text, -1) {
			if slices.Contains([]string{"sh", "bash", "shell", "console"}, m[1]) {
				blocks = append(blocks, block{filepath.Base(path), m[2]})
			}
		}
	}
	return blocks
}

// is reports whether a name, which is a page, a space and some of a block's text, fits this block.
func (b block) is(name string) bool {
	page, part, _ := strings.Cut(name, " ")
	return b.page == page && strings.Contains(b.text, part)
}

func TestManualHasNoBlockThatIsNeitherRunNorExcused(t *testing.T) {
	t.Parallel()
	excused := map[string]string{
		"README.md go install":          "it writes outside the test's folder; TestServe builds the same package",
		"cluster.md sudo apt install":   "it changes the system's packages and its PostgreSQL",
		"operators.md sudo apt install": "it needs root and systemd; interop builds and unpacks the package",
		"operators.md docker build":     "it needs Docker and the network",
		"operators.md --acme":           "it would call Let's Encrypt; interop gets a certificate from Pebble",
		"operators.md $RENEWED_LINEAGE": "it needs certbot and the service's user",
		"performance.md yardstick/run":  "the yardstick is not in this repository",
		"performance.md go test":        "benchmarks take minutes; TestManualNamesTestsThatExist checks their names",
		"trials.md go test":             "likewise",
	}
	names := []string{}
	for _, walk := range walks() {
		names = append(names, walk.blocks...)
	}
	blocks := shellBlocks(t)
	for name := range excused {
		names = append(names, name)
		if !slices.ContainsFunc(blocks, func(b block) bool { return b.is(name) }) {
			t.Errorf("%q is excused, but is no longer in the manual", name)
		}
	}
	for _, b := range blocks {
		if !slices.ContainsFunc(names, b.is) {
			t.Errorf("add this block of %s to a walk, or excuse it with the reason:\n%s", b.page, b.text)
		}
	}
}

// go test succeeds when a pattern matches nothing, so a renamed benchmark would go unnoticed.
func TestManualNamesTestsThatExist(t *testing.T) {
	t.Parallel()
	command := regexp.MustCompile("go test [^`\n#]*")
	selector := regexp.MustCompile(`-(run|bench) '?([A-Z][^ '/]*)`)
	folder := regexp.MustCompile(`\./[\w/]+`)
	for path, text := range manual(t) {
		for _, line := range command.FindAllString(text, -1) {
			for _, selected := range selector.FindAllStringSubmatch(line, -1) {
				wantBenchmark := selected[1] == "bench"
				pattern := regexp.MustCompile(selected[2])
				isSelected := func(name string) bool {
					return strings.HasPrefix(name, "Benchmark") == wantBenchmark && pattern.MatchString(name)
				}
				if !slices.ContainsFunc(testsIn(t, folder.FindString(line)), isSelected) {
					t.Errorf("%s: %q selects nothing", path, line)
				}
			}
		}
	}
}

var testFunction = regexp.MustCompile(`(?m)^func ((?:Test|Example|Benchmark)\w*)`)

// testsIn returns the names of the tests, examples and benchmarks in one of the repository's folders.
func testsIn(t *testing.T, folder string) (names []string) {
	files, _ := filepath.Glob(filepath.Join(repository, folder, "*_test.go"))
	for _, file := range files {
		for _, m := range testFunction.FindAllStringSubmatch(readFile(t, file), -1) {
			names = append(names, m[1])
		}
	}
	return names
}

func TestManualListsTheFlagsOfServe(t *testing.T) {
	t.Parallel()
	var listed, actual []string
	for _, cell := range regexp.MustCompile("(?m)^\\| `--[^|]*").FindAllString(readFile(t, repository, "docs/operators.md"), -1) {
		listed = append(listed, regexp.MustCompile(`--[\w-]+`).FindAllString(cell, -1)...)
	}
	for _, command := range kong.Must(new(commands)).Model.Children {
		for _, flag := range command.Flags {
			if command.Name == "serve" {
				actual = append(actual, "--"+flag.Name)
			}
		}
	}
	slices.Sort(listed)
	slices.Sort(actual)
	if len(actual) == 0 || !slices.Equal(listed, actual) {
		t.Errorf("operators.md lists\n%v\nand serve has\n%v", listed, actual)
	}
}

func TestManualLinksResolve(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	link := regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	for path, text := range pages {
		for _, m := range link.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
			if strings.Contains(m[1], "://") {
				continue
			}
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if m[2] != "" && !slices.Contains(anchors(pages[target]), m[2]) {
				t.Errorf("%s: %s has no heading #%s", path, target, m[2])
			}
		}
		if name := strings.TrimPrefix(path, repository+"/"); strings.HasPrefix(name, "docs/") && !strings.Contains(pages[repository+"/README.md"], "("+name) {
			t.Errorf("the README does not link to %s", name)
		}
	}
}

// anchors returns what GitHub makes of a page's headings.
func anchors(page string) (all []string) {
	for _, m := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(m[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}
