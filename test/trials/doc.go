// Package trials puts the real program through faults, large loads and long runs, among publishers and subscribers
// on loopback. It holds only tests and benchmarks, which need Linux and -tags trials; docs/trials.md lists them.
package trials
