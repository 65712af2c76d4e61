package memo

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestAKeyIsComputedOnce(t *testing.T) {
	var table Table
	var runs atomic.Int32
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if got, _ := Get(&table, KeyOf("f"), 0, func() (int32, error) { return runs.Add(1), nil }); got != 1 {
				t.Errorf("got the result of run %d", got)
			}
		})
	}
	callers.Wait()
}

func TestOnlyWhatIsUnusedIsForgotten(t *testing.T) {
	var table Table
	runs := map[string]int{}
	get := func(name string, size int) {
		_, _ = Get(&table, KeyOf(name), size, func() (bool, error) { runs[name]++; return true, nil })
	}
	get("idle", 0)
	for _, large := range []string{"a", "b", "c"} {
		get("busy", 0)
		get(large, generationBytes)
	}
	get("idle", 0)
	if runs["idle"] != 2 || runs["busy"] != 1 {
		t.Errorf("runs: %v", runs)
	}
}

func TestArgumentsDoNotRunTogether(t *testing.T) {
	if KeyOf("f", []byte("ab"), []byte("c")) == KeyOf("f", []byte("a"), []byte("bc")) {
		t.Error("two lists of arguments have one key")
	}
}
