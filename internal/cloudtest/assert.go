package cloudtest

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Equal fails the test, and shows the difference, unless got equals want. The message starts with what.
func Equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// WantBody fails the test unless the request has this body. Unlike Equal it shows only lengths, as bodies can be huge.
func WantBody(t *testing.T, got *Request, want string) {
	t.Helper()
	if got.Text != want {
		t.Errorf("the body of %d bytes is not the feed, of %d", len(got.Text), len(want))
	}
}

// Must ends the test if err is not nil.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
