package kube

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const retryPause = 100 * time.Millisecond

// Queue runs a job for each key that is added, never two for one key at once.
// A job that fails is run again. Unlike client-go's, it can tell when it is idle.
type Queue struct {
	name  string
	tasks *Tasks
	delay func() time.Duration
	job   func(ctx context.Context, key string) error
	slots chan struct{}

	mu      sync.Mutex
	added   int
	pending map[string]bool // true: the job must run, or run once more
}

// NewQueue makes a queue whose jobs start a delay after their key is added.
func NewQueue(tasks *Tasks, name string, workers int, delay func() time.Duration, job func(context.Context, string) error) *Queue {
	return &Queue{name: name, tasks: tasks, delay: delay, job: job, slots: make(chan struct{}, workers), pending: map[string]bool{}}
}

// AtOnce is the delay of a queue that has none.
func AtOnce() time.Duration { return 0 }

// Add asks for a key's job to run.
func (q *Queue) Add(key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, active := q.pending[key]; !active {
		q.tasks.Go(func(ctx context.Context) { q.serve(ctx, key) })
	}
	q.pending[key] = true
	q.added++
}

// Added counts the calls of Add.
func (q *Queue) Added() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.added
}

// Idle says that no job waits or runs.
func (q *Queue) Idle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.pending) == 0
}

func (q *Queue) serve(ctx context.Context, key string) {
	for Sleep(ctx, q.delay()) == nil {
		q.slots <- struct{}{}
		q.mu.Lock()
		q.pending[key] = false
		q.mu.Unlock()
		err := q.job(ctx, key)
		<-q.slots

		if err == nil && q.finish(key) {
			return
		}
		if apierrors.IsConflict(err) {
			_ = Sleep(ctx, retryPause/10)
		} else if err != nil {
			q.tasks.Report(q.name+" "+key, err)
			_ = Sleep(ctx, retryPause)
		}
	}
}

func (q *Queue) finish(key string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	again := q.pending[key]
	if !again {
		delete(q.pending, key)
	}
	return !again
}
