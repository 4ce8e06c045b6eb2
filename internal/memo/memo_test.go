package memo

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
)

func TestValueIsBuiltOnceUntilNewerOnesNeedItsRoom(t *testing.T) {
	m := New[int, int](2 * (1000 + overhead))
	var builds atomic.Int64
	get := func(key int) {
		if got, err := m.Get(key, func() (int, int, error) { builds.Add(1); return -key, 1000, nil }); got != -key || err != nil {
			t.Errorf("Get(%d) = %d, %v", key, got, err)
		}
	}
	var all sync.WaitGroup
	for range 50 {
		all.Go(func() { get(1) })
	}
	all.Wait()
	for _, step := range [][2]int{{1, 1}, {2, 2}, {1, 2}, {3, 3}, {2, 3}, {1, 4}} {
		if get(step[0]); builds.Load() != int64(step[1]) {
			t.Errorf("%d builds after key %d, want %d", builds.Load(), step[0], step[1])
		}
	}
	if _, err := m.Get(9, func() (int, int, error) { return 0, 0, errors.New("not now") }); err == nil {
		t.Error("an error was lost")
	}
	get(9)
}
