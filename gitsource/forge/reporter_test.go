package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// journal stands between a Reporter and the network, on synctest's clock.
type journal struct {
	*Reporter
	t *testing.T

	mu     sync.Mutex
	answer func(context.Context) error
	posted []string
	tries  int
	logged int
}

func withReporter(t *testing.T, test func(*journal)) {
	client, err := New(Options{Kind: "github", RepositoryURL: "https://git.invalid/o/r", Token: noToken})
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		j := &journal{t: t, answer: func(context.Context) error { return nil }}
		j.Reporter = NewReporter(client, func(error) { j.locked(func() { j.logged++ }) })
		j.post = func(ctx context.Context, commit string, status Status) error {
			var answer func(context.Context) error
			j.locked(func() { j.tries, answer = j.tries+1, j.answer })
			if err := answer(ctx); err != nil {
				return fmt.Errorf("%s: %w", commit, err)
			}
			j.locked(func() { j.posted = append(j.posted, fmt.Sprint(commit, " ", status.State, " ", status.Description)) })
			return nil
		}
		go j.Run(t.Context())
		test(j)
	})
}

func (j *journal) locked(do func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	do()
}

func (j *journal) failWith(err error) {
	j.locked(func() { j.answer = func(context.Context) error { return err } })
}

// after lets time pass, and returns what was posted, tried and logged since the last call.
func (j *journal) after(wait time.Duration) (posted []string, tries, logged int) {
	time.Sleep(wait)
	synctest.Wait()
	j.locked(func() { posted, tries, logged, j.posted, j.tries, j.logged = j.posted, j.tries, j.logged, nil, 0, 0 })
	return posted, tries, logged
}

func (j *journal) want(wait time.Duration, want ...string) {
	j.t.Helper()
	if posted, _, _ := j.after(wait); !slices.Equal(posted, want) {
		j.t.Fatalf("posted %q, want %q", posted, want)
	}
}

func TestReporterSpacesProgressButNotOutcomes(t *testing.T) {
	withReporter(t, func(j *journal) {
		j.Set("a", Status{State: Pending, Description: "1"})
		j.want(0, "a pending 1")
		j.Set("a", Status{State: Pending, Description: "2"})
		j.Set("a", Status{State: Pending, Description: "3"})
		j.want(10 * time.Second)
		j.want(10*time.Second, "a pending 3")
		j.Set("a", Status{State: Pending, Description: "4"})
		j.Set("a", Status{State: Success, Description: "5"})
		j.want(0, "a success 5")
		j.Set("a", Status{State: Success, Description: "5"})
		j.want(time.Hour)
		j.Set("a", Status{Context: "west", State: Success, Description: "5"})
		j.want(0, "a success 5")
	})
}

func TestReporterStaysWithinGitHubsLimits(t *testing.T) {
	withReporter(t, func(j *journal) {
		total := 0
		for hour := range 200 {
			for step := range 60 {
				j.Set("a", Status{State: Pending, Description: fmt.Sprint(hour, ":", step)})
				time.Sleep(time.Minute)
			}
			posted, _, _ := j.after(0)
			total += len(posted)
		}
		if total != maxProgress {
			j.t.Errorf("posted %d statuses, want %d", total, maxProgress)
		}
		j.Set("a", Status{State: Success, Description: "done"})
		j.want(0, "a success done")
	})
}

func TestReporterRidesOutAForgeThatIsDown(t *testing.T) {
	withReporter(t, func(j *journal) {
		j.failWith(errors.New("unreachable"))
		j.Set("a", Status{State: Pending})
		j.Set("b", Status{State: Pending})
		j.Set("a", Status{State: Superseded, Description: "by b"})
		if _, tries, logged := j.after(5 * time.Hour); tries > 150 || logged != 1 {
			j.t.Errorf("tried %d times and logged %d", tries, logged)
		}
		j.failWith(nil)
		posted, _, _ := j.after(maxBackoff)
		slices.Sort(posted)
		if !slices.Equal(posted, []string{"a superseded superseded: by b", "b pending "}) {
			j.t.Errorf("posted %q", posted)
		}
	})
}

func TestReporterObeysALongRateLimit(t *testing.T) {
	withReporter(t, func(j *journal) {
		j.failWith(&apiError{status: http.StatusForbidden, wait: 30 * time.Minute})
		j.Set("a", Status{State: Success, Description: "1"})
		j.want(0)
		j.failWith(nil)
		j.Set("b", Status{State: Success, Description: "2"})
		j.want(29 * time.Minute)
		j.want(time.Minute, "a success 1", "b success 2")
	})
}

func TestReporterGivesUpOnARefusal(t *testing.T) {
	withReporter(t, func(j *journal) {
		j.failWith(&apiError{status: http.StatusUnprocessableEntity})
		j.Set("a", Status{State: Success})
		if _, tries, logged := j.after(24 * time.Hour); tries != maxRefusals || logged != 1 {
			j.t.Errorf("tried %d times and logged %d", tries, logged)
		}
	})
}

func TestHungForgeBlocksNeitherSetNorFlushForEver(t *testing.T) {
	withReporter(t, func(j *journal) {
		j.locked(func() { j.answer = func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() } })
		for i := range 2 * maxTracked {
			j.Set(fmt.Sprint(i), Status{State: Pending})
			synctest.Wait()
		}
		if len(j.lines) != maxTracked {
			j.t.Errorf("%d commits are remembered", len(j.lines))
		}
		ctx, cancel := context.WithTimeout(j.t.Context(), time.Second)
		defer cancel()
		if err := j.Flush(ctx); !errors.Is(err, context.DeadlineExceeded) {
			j.t.Errorf("Flush gave %v", err)
		}
	})
}

func TestFlushPostsWaitingProgress(t *testing.T) {
	withReporter(t, func(j *journal) {
		j.Set("a", Status{State: Pending, Description: "1"})
		j.want(0, "a pending 1")
		j.Set("a", Status{State: Pending, Description: "2"})
		if err := j.Flush(j.t.Context()); err != nil {
			j.t.Fatal(err)
		}
		j.want(0, "a pending 2")
		j.want(time.Hour)
	})
}
