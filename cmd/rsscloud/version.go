package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by the linker in packaged builds. Other builds report the version that Go derives from Git.
var release string

type versionCmd struct{}

func (versionCmd) Run(c console) error {
	module := "(unknown)"
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	_, err := fmt.Fprintf(c.Out, "rsscloud %s, built with %s\n", cmp.Or(release, module), runtime.Version())
	return err
}
