package postgres

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRewriteFollowsItsRules(t *testing.T) {
	params := []any{"a\x00", int64(7), []byte(nil), true, 8}
	query, bind, err := rewrite(`SELECT ?2, 'why? LIKE this' WHERE unlike LIKE ? AND ?4 = ?2 AND b not like ?1 LIMIT ?`, params)
	if err != nil {
		t.Fatal(err)
	}
	const want = `SELECT $2::bigint, 'why? LIKE this' WHERE unlike ILIKE $3::bytea AND $4::bigint = $2::bigint AND b not ILIKE $1::text LIMIT $5::bigint`
	if query != want {
		t.Errorf("got  %s\nwant %s", query, want)
	}
	values, err := bind(params)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]any{"a\U0010FF00", int64(7), []byte(nil), 1, 8}, values); diff != "" {
		t.Error(diff)
	}
}

func TestRewriteRefusesWhatItsRulesDoNotCover(t *testing.T) {
	for _, tc := range []struct {
		query  string
		params []any
		want   string
	}{
		{`SELECT ?2`, []any{1, 2}, "parameter 1 is not used"},
		{`SELECT ?, ?`, []any{1}, "a parameter is missing"},
		{`SELECT ?`, []any{nil}, "unsupported type <nil>"},
		{`SELECT ?`, []any{uint8(1)}, "unsupported type uint8"},
	} {
		_, _, err := rewrite(tc.query, tc.params)
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s with %v: got %v, want %q", tc.query, tc.params, err, tc.want)
		}
	}
}

func TestALaterCallMustHaveTheTypesOfTheFirst(t *testing.T) {
	_, bind, err := rewrite(`SELECT ?`, []any{1})
	if err != nil {
		t.Fatal(err)
	}
	for _, params := range [][]any{{"1"}, {nil}, {}, {1, 2}} {
		if _, err := bind(params); err == nil {
			t.Errorf("%#v was bound to a statement that has one integer", params)
		}
	}
}
