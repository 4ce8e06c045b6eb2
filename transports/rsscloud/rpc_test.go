package rsscloud

import (
	"testing"

	"rsscloud/transports/outbound"
)

func TestFaultsDoNotRevealTheCallback(t *testing.T) {
	const callback = "http://r.example:80/rpc/s3cr3t-token?k=an%2Bother+one"
	for message, want := range map[string]string{
		"no handler at /rpc/s3cr3t-token?k=an%2Bother+one": `the fault "4: no handler at *?*"`,
		"bad token s3cr3t-token":                           `the fault "4: bad token *"`,
		"bad key an+other one":                             `the fault "4: bad key *"`,
		"two\nlines":                                       `the fault "4: two\nlines"`,
	} {
		if got := (&Fault{Code: "4", Message: message}).Describe(callback); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func BenchmarkJudgeKnownAnswer(b *testing.B) {
	s := NewRPCSender(nil, "", Codec{Decode: func([]byte) (string, error) { return "true", nil }})
	reply := outbound.Reply{Status: 200, Body: make([]byte, 300)}
	for b.Loop() {
		if _, err := s.judge("", reply, nil); err != nil {
			b.Fatal(err)
		}
	}
}
