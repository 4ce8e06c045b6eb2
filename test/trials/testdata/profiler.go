package main

// The trials' flag -cloud-profile adds this file to cmd/rsscloud, so that the released program needs no profiler.

import (
	"bytes"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
)

// init starts a CPU profile. SIGUSR1 discards it and starts another. SIGUSR2 writes it to the file that
// TRIAL_CPU_PROFILE names, and ends the process.
func init() {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		var profile bytes.Buffer
		for last := false; !last; {
			profile.Reset()
			if err := pprof.StartCPUProfile(&profile); err != nil {
				log.Fatal(err)
			}
			last = <-signals == syscall.SIGUSR2
			pprof.StopCPUProfile()
		}
		if err := os.WriteFile(os.Getenv("TRIAL_CPU_PROFILE"), profile.Bytes(), 0o644); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}()
}
