// Run starts a PostgreSQL server, and runs a command whose tests then keep their data in it:
//
//	go run ./internal/pgtest/run go test ./...
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"

	"rsscloud/internal/pgtest"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New("name a command to run, such as: go test ./internal/server")
	}
	// An interrupt reaches the command too. This process ignores it, so that it can stop the server once the command has ended.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	server, err := pgtest.Start("fsync=off", "max_connections=500")
	if err != nil {
		return err
	}
	defer server.Close()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), pgtest.Variable+"="+server.URL)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd.Run()
}
