package admin

import (
	"fmt"
	"testing"

	"rsscloud/cloud"
)

func TestRankingKeepsTheHeaviestInBoundedMemory(t *testing.T) {
	r := ranking{}
	for i := range 3 * maxRanked {
		r.addHostOf(fmt.Sprintf("http://host%d.example/", i))
		if i%1000 == 0 {
			r.addHostOf("https://user@Heavy.example:8443/")
		}
	}
	if top := Heaviest(r.weights())[0]; top != (cloud.Weight{Target: "heavy.example", Count: 60}) || len(r) > maxRanked {
		t.Errorf("the heaviest of %d is %v", len(r), top)
	}
}
