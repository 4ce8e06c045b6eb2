// Package interop tests the built rsscloud program against other people's software, all on loopback.
//
//	sudo .ci/install
//	go test -tags interop ./test/interop/...
//
// A peer that is not installed fails its tests; none is skipped.
package interop
