package client_test

import (
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"rsscloud/transports/client"
)

const repositoryRoot = "../.."

// runGo runs the go command in dir, without the network, and returns its standard output.
func runGo(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOPROXY=off", "GOWORK=off")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

// isUnder reports whether an import path is root or a package below it.
func isUnder(path, root string) bool { return path == root || strings.HasPrefix(path, root+"/") }

// mayLink reports whether the client may depend on a package. Of cloud it may use only the top package, which holds
// the vocabulary. Every server package in internal imports something that is refused here.
func mayLink(path string) bool {
	switch {
	case path == "rsscloud/cloud", path == "rsscloud/transports/client":
		return true
	case isUnder(path, "rsscloud"):
		shared := []string{"rsscloud/discovery", "rsscloud/track", "rsscloud/internal", "rsscloud/transports/internal"}
		return slices.ContainsFunc(shared, func(root string) bool { return isUnder(path, root) })
	default:
		return path != "database/sql"
	}
}

func TestClientLinksNoPartOfTheServer(t *testing.T) {
	for path := range strings.FieldsSeq(runGo(t, ".", "list", "-deps", ".")) {
		if !mayLink(path) {
			t.Errorf("the client depends on %s", path)
		}
	}
}

func TestOutsideProgramCanNameEveryTypeOfTheAPI(t *testing.T) {
	// The other exported types are reached through the fields, methods and parameters of these.
	roots := []reflect.Type{
		reflect.TypeFor[client.Client](),
		reflect.TypeFor[client.Subscriber](),
		reflect.TypeFor[client.Receiver](),
		reflect.TypeFor[client.Refusal](),
		reflect.TypeFor[client.StatusError](),
		reflect.TypeOf(client.ServiceOf),
		reflect.TypeOf(client.TrackURL),
	}
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		path := typ.PkgPath()
		if seen[typ] || path != "" && !isUnder(path, "rsscloud") {
			return
		}
		seen[typ] = true
		if path != "" && (!token.IsExported(typ.Name()) || strings.Contains(path+"/", "/internal/")) {
			t.Errorf("the API has the type %s.%s, which another module can't name", path, typ.Name())
		}
		for _, part := range visibleTypes(typ) {
			visit(part)
		}
	}
	for _, root := range roots {
		visit(root)
	}
}

// visibleTypes returns the types that a user of typ meets in its elements, exported fields, parameters and methods.
func visibleTypes(typ reflect.Type) []reflect.Type {
	var types []reflect.Type
	switch typ.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Chan:
		types = append(types, typ.Elem())
	case reflect.Map:
		types = append(types, typ.Key(), typ.Elem())
	case reflect.Func:
		types = slices.AppendSeq(types, typ.Ins())
		types = slices.AppendSeq(types, typ.Outs())
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(typ) {
			if field.IsExported() {
				types = append(types, field.Type)
			}
		}
	}
	withMethods := typ
	if typ.Kind() != reflect.Interface {
		withMethods = reflect.PointerTo(typ)
	}
	for method := range withMethods.Methods() {
		types = append(types, method.Type)
	}
	return types
}

// documentedModLines returns the go.mod lines of docs/go-client.md, with the path of this repository filled in.
func documentedModLines(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(repositoryRoot, "docs", "go-client.md"))
	must(err)
	_, fromBlock, found := strings.Cut(string(page), "```go.mod")
	if !found {
		t.Fatal("docs/go-client.md has no go.mod block")
	}
	lines, _, _ := strings.Cut(fromBlock, "```")
	root, err := filepath.Abs(repositoryRoot)
	must(err)
	return strings.Replace(lines, "/path/to/rsscloud", strconv.Quote(root), 1)
}

// indirectRequirements returns the lines that "go mod tidy" would add to an outside program's go.mod. The test can't
// run that command, which also downloads the modules that only the dependencies' own tests need.
func indirectRequirements(t *testing.T) string {
	t.Helper()
	const format = "{{with .Module}}{{if not .Main}}require {{.Path}} {{.Version}} // indirect{{end}}{{end}}"
	lines := slices.Sorted(strings.Lines(runGo(t, ".", "list", "-deps", "-f", format, ".")))
	return strings.Join(slices.Compact(lines), "")
}

func TestOutsideProgramBuildsFromTheDocumentedLines(t *testing.T) {
	dir := t.TempDir()
	must(os.CopyFS(dir, os.DirFS("testdata/outside")))
	goMod := "module reader.example/outside\n\ngo 1.26.0\n" + documentedModLines(t) + indirectRequirements(t)
	must(os.WriteFile(filepath.Join(dir, "go.mod"), []byte(goMod), 0o600))
	goSum, err := os.ReadFile(filepath.Join(repositoryRoot, "go.sum"))
	must(err)
	must(os.WriteFile(filepath.Join(dir, "go.sum"), goSum, 0o600))

	w := newWorld()
	defer w.close()
	got := runGo(t, dir, "run", ".", w.feedURL)
	const want = "http-post - Thanks for the ping.\n" +
		"websub - 204 No Content\n" +
		"https://cloud.example/track?query=tide\n"
	if got != want {
		t.Errorf("the program printed:\n%s\nwant:\n%s", got, want)
	}
}
