package kube

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/poolsync/poolsync/internal/pace"
)

const (
	pageSize = 250
	// A watch that the network dropped in silence ends after this long.
	watchTimeout = 5 * time.Minute
	// absentRecheck is how often a kind that the cluster lacks is looked for.
	absentRecheck = 10 * time.Minute
)

// source is one kind of object, optionally narrowed to one name.
type source struct {
	what  string
	name  string
	list  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
	// optional makes a kind that our role lacks count as one that the cluster lacks.
	optional bool
}

type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func sourceOf[L runtime.Object](what, name string, client listWatcher[L]) source {
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	}
	return source{what: what, name: name, list: list, watch: client.Watch}
}

func (s source) options() metav1.ListOptions {
	if s.name == "" {
		return metav1.ListOptions{}
	}
	return metav1.ListOptions{FieldSelector: "metadata.name=" + s.name}
}

type versioned[T any] struct {
	version string
	value   T
}

// mirror keeps a trimmed copy of some objects up to date. An informer would not
// do: it cannot take in the answers to our own writes, does not say when it is
// cut off, and may hold a whole untrimmed list in memory.
type mirror[T any] struct {
	source source
	trim   func(runtime.Object) T
	// same says that a change is of no interest.
	same    func(a, b T) bool
	changed func()
	// touched, if set, hears of each object that may have changed, before anyone can read that. It
	// must not use the mirror. An object that is not there is zero.
	touched func(key string, before, after T)

	mutex   sync.RWMutex
	items   map[string]versioned[T]
	sorted  []string
	version string
	cutOff  bool
	absent  bool
}

// follow keeps the mirror up to date until ctx ends. It starts after a load.
func (m *mirror[T]) follow(ctx context.Context, log zerolog.Logger) {
	retry := pace.Backoff(pace.Moment, 10*time.Second)
	for ctx.Err() == nil {
		started := time.Now()
		err := m.watchOnce(ctx)
		if time.Since(started) > time.Second {
			retry = pace.Backoff(pace.Moment, 10*time.Second)
			if err == nil {
				continue
			}
		}
		m.setCutOff(err != nil)
		for ctx.Err() == nil {
			log.Debug().Err(err).Str("objects", m.source.what).Msg("watching again")
			pace.Sleep(ctx, retry.Step())
			if err = m.load(ctx); err == nil {
				break
			}
		}
	}
}

func (m *mirror[T]) watchOnce(ctx context.Context) error {
	m.mutex.RLock()
	options, absent := m.source.options(), m.absent
	options.ResourceVersion = m.version
	m.mutex.RUnlock()
	if absent {
		pace.Sleep(ctx, absentRecheck)
		return m.load(ctx)
	}
	options.AllowWatchBookmarks = true
	options.TimeoutSeconds = new(int64(watchTimeout.Seconds()))
	ctx, cancel := context.WithTimeout(ctx, watchTimeout+10*time.Second)
	defer cancel()
	stream, err := m.source.watch(ctx, options)
	if err != nil {
		return err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		object, err := meta.Accessor(event.Object)
		if err != nil {
			return err
		}
		switch event.Type {
		case watch.Added, watch.Modified:
			m.put(event.Object, true)
		case watch.Deleted:
			m.remove(keyOf(object), object.GetResourceVersion())
		}
		m.mutex.Lock()
		m.version = object.GetResourceVersion()
		m.mutex.Unlock()
	}
	return ctx.Err()
}

// load reads everything afresh, trimming page by page.
func (m *mirror[T]) load(ctx context.Context) error {
	items := map[string]versioned[T]{}
	options := m.source.options()
	options.Limit = pageSize
	for {
		page, err := m.source.list(ctx, options)
		if apierrors.IsNotFound(err) || (m.source.optional && apierrors.IsForbidden(err)) {
			m.replace(nil, "", true)
			return nil
		} else if err != nil {
			return err
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			object := item.(metav1.Object)
			items[keyOf(object)] = versioned[T]{object.GetResourceVersion(), m.trim(item)}
			return nil
		})
		list, listErr := meta.ListAccessor(page)
		if err = errors.Join(err, listErr); err != nil {
			return err
		}
		options.Continue = list.GetContinue()
		if options.Continue == "" {
			m.replace(items, list.GetResourceVersion(), false)
			return nil
		}
	}
}

func (m *mirror[T]) replace(items map[string]versioned[T], version string, absent bool) {
	m.mutex.Lock()
	// A write of ours may have been answered while the list was on its way.
	for key, held := range m.items {
		if !absent && newer(held.version, version) {
			items[key] = held
		}
	}
	differs := m.cutOff || !maps.EqualFunc(m.items, items, func(a, b versioned[T]) bool { return m.same(a.value, b.value) })
	if differs && m.touched != nil {
		for key := range sets.KeySet(m.items).Union(sets.KeySet(items)) {
			m.touched(key, m.items[key].value, items[key].value)
		}
	}
	m.items, m.sorted, m.version, m.absent, m.cutOff = items, nil, version, absent, false
	m.mutex.Unlock()
	if differs {
		m.changed()
	}
}

// put takes in an object unless a newer one is held. Without create, one that
// is not held is dropped, since the watch may already have seen it deleted.
func (m *mirror[T]) put(item runtime.Object, create bool) {
	object := item.(metav1.Object)
	key, fresh := keyOf(object), versioned[T]{object.GetResourceVersion(), m.trim(item)}
	m.mutex.Lock()
	held, exists := m.items[key]
	accept := create
	if exists {
		accept = newer(fresh.version, held.version)
	}
	if accept {
		if m.items == nil {
			m.items = map[string]versioned[T]{}
		}
		m.items[key] = fresh
		if m.touched != nil {
			m.touched(key, held.value, fresh.value)
		}
		if !exists {
			m.sorted = nil
		}
	}
	m.mutex.Unlock()
	if accept && (!exists || !m.same(held.value, fresh.value)) {
		m.changed()
	}
}

// remove drops an object, unless the one held is newer than the given version.
func (m *mirror[T]) remove(key, version string) {
	m.mutex.Lock()
	if held, exists := m.items[key]; exists && (version == "" || !newer(held.version, version)) {
		delete(m.items, key)
		if m.touched != nil {
			var gone T
			m.touched(key, held.value, gone)
		}
		m.sorted = nil
	}
	m.mutex.Unlock()
	m.changed()
}

func (m *mirror[T]) setCutOff(cutOff bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.cutOff = cutOff
}

func (m *mirror[T]) current() bool {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return !m.cutOff
}

func (m *mirror[T]) get(key string) (T, bool) {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	held, exists := m.items[key]
	return held.value, exists
}

// all gives the objects by name.
func (m *mirror[T]) all() []T {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.sorted == nil {
		m.sorted = slices.Sorted(maps.Keys(m.items))
	}
	values := make([]T, len(m.sorted))
	for i, key := range m.sorted {
		values[i] = m.items[key].value
	}
	return values
}

func (m *mirror[T]) name() string { return m.source.what }

func keyOf(object metav1.Object) string {
	if object.GetNamespace() == "" {
		return object.GetName()
	}
	return object.GetNamespace() + "/" + object.GetName()
}

func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err != nil || order > 0
}
