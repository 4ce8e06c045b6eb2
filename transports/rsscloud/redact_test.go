package rsscloud

import (
	"testing"

	"rsscloud/transports/internal/rpc"
)

func TestFaultsDoNotRevealTheCallback(t *testing.T) {
	const callback = "http://r.example:80/rpc/s3cr3t-token?k=an%2Bother+one"
	for message, want := range map[string]string{
		"no handler at /rpc/s3cr3t-token?k=an%2Bother+one": `the fault "4: no handler at *?*"`,
		"bad token s3cr3t-token":                           `the fault "4: bad token *"`,
		"bad key an+other one":                             `the fault "4: bad key *"`,
		"two\nlines":                                       `the fault "4: two\nlines"`,
	} {
		if got := DescribeFault(&rpc.Fault{Code: "4", Message: message}, callback); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
