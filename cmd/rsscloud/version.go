package main

import (
	"fmt"
	"runtime/debug"
)

type versionCmd struct{}

func (versionCmd) Run(c console) error {
	version := "(unknown)"
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version + ", built with " + info.GoVersion
	}
	_, err := fmt.Fprintln(c.Out, "rsscloud", version)
	return err
}
