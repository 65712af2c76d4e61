// Package memo remembers the results of pure functions.
package memo

import (
	"crypto/sha256"
	"encoding/binary"
	"sync"
)

// Key identifies a function and its arguments.
type Key [sha256.Size]byte

// KeyOf makes the key for a function's name and the bytes of its arguments.
func KeyOf(function string, arguments ...[]byte) (key Key) {
	hash := sha256.New()
	hash.Write([]byte(function))
	var length [8]byte
	for _, argument := range arguments {
		binary.BigEndian.PutUint64(length[:], uint64(len(argument)))
		hash.Write(length[:])
		hash.Write(argument)
	}
	hash.Sum(key[:0])
	return key
}

const (
	// generationBytes bounds a table that lives long: what has not been used
	// while this much was added, and as much again, is forgotten.
	generationBytes = 64 << 20
	entryOverhead   = 1 << 10
)

// Table holds results. The zero value is ready, and safe for concurrent use.
// A nil Table remembers nothing.
type Table struct {
	mutex      sync.Mutex
	young, old map[Key]*entry
	youngBytes int
}

type entry struct {
	once  sync.Once
	value any
	err   error
}

// Get gives the result of compute, which runs once for a key however many ask
// at a time. All callers share the value, so none may change it. size is about
// how many bytes it takes.
func Get[T any](t *Table, key Key, size int, compute func() (T, error)) (T, error) {
	if t == nil {
		return compute()
	}
	e := t.entry(key, size)
	e.once.Do(func() { e.value, e.err = compute() })
	value, _ := e.value.(T)
	return value, e.err
}

func (t *Table) entry(key Key, size int) *entry {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if e := t.young[key]; e != nil {
		return e
	}
	e := t.old[key]
	if e == nil {
		e = &entry{}
	}
	if t.young == nil || t.youngBytes > generationBytes {
		t.old, t.young, t.youngBytes = t.young, map[Key]*entry{}, 0
	}
	t.young[key] = e
	t.youngBytes += size + entryOverhead
	return e
}
