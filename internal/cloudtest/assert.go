package cloudtest

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func Equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// WantBody is equal for bodies too long to show.
func WantBody(t *testing.T, got *Request, want string) {
	t.Helper()
	if got.Text != want {
		t.Errorf("the body of %d bytes is not the feed, of %d", len(got.Text), len(want))
	}
}

func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
