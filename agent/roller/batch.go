package roller

import (
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/poolsync/poolsync/agent/kube"
)

// batch runs writes side by side, and collects how they ended.
type batch struct {
	group errgroup.Group
	count int

	mutex     sync.Mutex
	errs      []error
	stale     bool
	uncertain map[string]bool
}

func (b *batch) add(write func() error) {
	b.count++
	b.group.Go(func() error {
		err := write()
		b.mutex.Lock()
		defer b.mutex.Unlock()
		if kube.Stale(err) || kube.Missing(err) {
			b.stale = true
		} else if err != nil && len(b.errs) == 0 {
			b.errs = append(b.errs, err)
		}
		return nil
	})
}

func (b *batch) doubt(node string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.uncertain == nil {
		b.uncertain = map[string]bool{}
	}
	b.uncertain[node] = true
}

func (b *batch) clean() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return len(b.uncertain) == 0
}
