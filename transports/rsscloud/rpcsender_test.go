package rsscloud

import (
	"testing"

	"rsscloud/transports/outbound"
)

func BenchmarkReadCachedReply(b *testing.B) {
	s := NewRPCSender(nil, "", Codec{Decode: func([]byte) (string, error) { return "true", nil }})
	reply := outbound.Reply{Status: 200, Body: make([]byte, 300)}
	for b.Loop() {
		if _, err := s.returnValue("", reply, nil); err != nil {
			b.Fatal(err)
		}
	}
}
