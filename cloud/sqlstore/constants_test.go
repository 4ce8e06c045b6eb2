package sqlstore

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"rsscloud/cloud"
)

// A migration cannot refer to a Go constant, and cannot change once it is released. So it is the constants that must not change.
func TestMigrationsAgreeWithTheGoConstants(t *testing.T) {
	both := []string{"sqlite", "postgres"}
	for _, tc := range []struct {
		databases []string
		pattern   string // Its group matches the value.
		want      string
	}{
		{both, `INSERT INTO tasks \(kind, key, due, claimed\) VALUES \((\d+),`, literal(cloud.TaskUplink)},
		{both, `protocol = (\d+)`, literal(cloud.XMPP)},
		{both, `SET repeated = 1, listed = (\d+)`, literal(cloud.ListingLinked)},
		{both, `(?s)CREATE TABLE feeds \(.*?listed +\w+ NOT NULL DEFAULT (\d+)`, literal(cloud.ListingNone)},
		{[]string{"sqlite"}, `INSERT INTO tasks \(kind, key, due, claimed\) SELECT (\d+),`, literal(cloud.TaskPoll)},
		{[]string{"sqlite"}, `(-\d+) is withheld by the operator`, literal(cloud.ListingWithheld)},
		{[]string{"sqlite"}, `Their listed is (-\d+)`, literal(cloud.ListingQuery)},
		{[]string{"postgres"}, `CREATE INDEX fanouts_free ON fanouts \(feed_id\) WHERE (claimed = 0 AND .*);`, isFreeSlice},
		{[]string{"postgres"}, `ON fanouts .* send_hint\('(\w+)'\)`, string(cloud.HintFanOut)},
		{[]string{"postgres"}, `ON notices .* send_hint\('(\w+)'\)`, string(cloud.HintNotice)},
		{[]string{"postgres"}, `PERFORM hint\('(\w+)'\)`, string(cloud.HintEvent)},
	} {
		for _, database := range tc.databases {
			matches := regexp.MustCompile(tc.pattern).FindAllStringSubmatch(readMigrations(t, database), -1)
			if len(matches) == 0 {
				t.Errorf("nothing in the migrations of %s matches %s", database, tc.pattern)
			}
			for _, match := range matches {
				if match[1] != tc.want {
					t.Errorf("%s has %s where Go has %s, in: %s", database, match[1], tc.want, match[0])
				}
			}
		}
	}
}

func readMigrations(t *testing.T, database string) (all string) {
	paths, err := filepath.Glob(filepath.Join("../..", database, "migrations/*.sql"))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all += string(text)
	}
	return all
}

func TestPartConditionsAgreeWithTheirConstants(t *testing.T) {
	if isBody != fmt.Sprint("part = ", bodyPart) || isEntries != fmt.Sprint("part = ", entriesPart) {
		t.Errorf("%q and %q should select the parts %d and %d", isBody, isEntries, bodyPart, entriesPart)
	}
}
