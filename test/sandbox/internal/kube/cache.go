package kube

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// Cache mirrors the objects of one kind. It is used in place of an informer
// because it starts at once, comes back at once after an outage, and can wait
// for a write to show. The objects that it gives must not be changed.
type Cache[T Object] struct {
	list     func(context.Context) (runtime.Object, error)
	watch    func(context.Context, metav1.ListOptions) (watch.Interface, error)
	handlers []func(before, after T)
	changed  Signal

	mu      sync.RWMutex
	objects map[string]T
	handled int64 // the resource version up to which the handlers have run
}

// Source is a client for one kind.
type Source[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// NewCache makes a cache that is not yet started.
func NewCache[T Object, L runtime.Object](source Source[L]) *Cache[T] {
	list := func(ctx context.Context) (runtime.Object, error) { return source.List(ctx, metav1.ListOptions{}) }
	return &Cache[T]{list: list, watch: source.Watch, objects: map[string]T{}}
}

// OnChange adds a handler, before Start. It is given every version in order,
// with nil before a creation and after a deletion.
func (c *Cache[T]) OnChange(handler func(before, after T)) { c.handlers = append(c.handlers, handler) }

// Mirror is any Cache.
type Mirror interface {
	CatchUp(context.Context) error
	Start(context.Context, *Tasks) error
}

// Start fills the cache, and then keeps it current until the tasks stop.
func (c *Cache[T]) Start(ctx context.Context, tasks *Tasks) error {
	if err := c.fill(ctx); err != nil {
		return err
	}
	tasks.Go(func(ctx context.Context) {
		for ctx.Err() == nil {
			if !c.follow(ctx) {
				for Sleep(ctx, retryPause) == nil && c.fill(ctx) != nil {
				}
			}
		}
	})
	return nil
}

func (c *Cache[T]) fill(ctx context.Context) error {
	list, err := c.list(ctx)
	if err != nil {
		return err
	}
	gone := maps.Clone(c.objects)
	err = meta.EachListItemWithAlloc(list, func(item runtime.Object) error {
		object := item.(T)
		if known, ok := gone[Key(object)]; ok && known.GetUID() != object.GetUID() {
			c.store(known, true)
		}
		delete(gone, Key(object))
		c.store(object, false)
		return nil
	})
	for _, object := range gone {
		c.store(object, true)
	}
	c.advance(Version(list.(metav1.ListInterface)))
	return err
}

// follow says whether another watch can go on from where this one ended.
func (c *Cache[T]) follow(ctx context.Context) bool {
	events, err := c.watch(ctx, metav1.ListOptions{ResourceVersion: strconv.FormatInt(c.handled, 10)})
	if err != nil {
		return false
	}
	defer events.Stop()
	progressed := false
	for event := range events.ResultChan() {
		if event.Type == watch.Error {
			return false
		}
		object := event.Object.(T)
		c.store(object, event.Type == watch.Deleted)
		c.advance(Version(object))
		progressed = true
	}
	return progressed
}

func (c *Cache[T]) store(object T, deleted bool) {
	// An update without managed fields leaves the server's as they are.
	object.SetManagedFields(nil)
	if node, ok := any(object).(*corev1.Node); ok {
		node.Status.Images = nil
	}
	var after T
	c.mu.Lock()
	before, known := c.objects[Key(object)]
	if deleted {
		delete(c.objects, Key(object))
	} else {
		c.objects[Key(object)], after = object, object
	}
	c.mu.Unlock()
	if known || !deleted {
		for _, handler := range c.handlers {
			handler(before, after)
		}
	}
}

func (c *Cache[T]) advance(version int64) {
	c.mu.Lock()
	c.handled = version
	c.mu.Unlock()
	c.changed.Notify()
}

// Get finds an object by its Key. It gives nil if there is none.
func (c *Cache[T]) Get(key string) T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.objects[key]
}

// List gives the objects in the order of their keys.
func (c *Cache[T]) List() []T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	objects := make([]T, 0, len(c.objects))
	for _, key := range slices.Sorted(maps.Keys(c.objects)) {
		objects = append(objects, c.objects[key])
	}
	return objects
}

// Until waits for a condition, which is tried after each change.
func (c *Cache[T]) Until(ctx context.Context, holds func() bool) error {
	return c.changed.Until(ctx, holds)
}

// Await waits until the cache and its handlers have seen a write.
func (c *Cache[T]) Await(ctx context.Context, written metav1.Object) error {
	return c.Until(ctx, func() bool {
		c.mu.RLock()
		defer c.mu.RUnlock()
		return c.handled >= Version(written)
	})
}

// CatchUp waits until the cache has seen all that the server holds now.
func (c *Cache[T]) CatchUp(ctx context.Context) error {
	list, err := c.list(ctx)
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		listed[Key(item.(T))] = true
		return c.Await(ctx, item.(T))
	})
	if err != nil {
		return err
	}
	return c.Until(ctx, func() bool {
		return !slices.ContainsFunc(c.List(), func(object T) bool {
			return !listed[Key(object)] && Version(object) <= Version(list.(metav1.ListInterface))
		})
	})
}

// Key gives "name", or "namespace/name".
func Key(object metav1.Object) string {
	if object.GetNamespace() == "" {
		return object.GetName()
	}
	return object.GetNamespace() + "/" + object.GetName()
}

// Version gives a resource version as a number, which on etcd it is.
func Version(object interface{ GetResourceVersion() string }) int64 {
	version, _ := strconv.ParseInt(object.GetResourceVersion(), 10, 64)
	return version
}
