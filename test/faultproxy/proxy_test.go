package faultproxy_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/storage/memory"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

type fixture struct {
	*faultproxy.Proxy
	t               *testing.T
	sandbox         *sandbox.Sandbox
	proxied, direct coreclient.ConfigMapInterface
}

func newFixture(t *testing.T) fixture {
	s := sandbox.New(t, sandbox.Options{})
	p := faultproxy.New(t, s.Config, s.Git.URL)
	config, err := clientcmd.BuildConfigFromFlags("", p.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	return fixture{p, t, s, kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default"), s.Kube.CoreV1().ConfigMaps("default")}
}

func create(ctx context.Context, client coreclient.ConfigMapInterface, name string, dryRun ...string) error {
	_, err := client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{DryRun: dryRun})
	return err
}

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) exists(name string) bool {
	_, err := f.direct.Get(f.t.Context(), name, metav1.GetOptions{})
	return err == nil
}

func (f fixture) watch(from string) watch.Interface {
	events, err := f.proxied.Watch(f.t.Context(), metav1.ListOptions{ResourceVersion: from})
	f.must(err)
	f.t.Cleanup(events.Stop)
	return events
}

func (f fixture) list() (version string) {
	list, err := f.proxied.List(f.t.Context(), metav1.ListOptions{})
	f.must(err)
	return list.ResourceVersion
}

func TestLogsBothServers(t *testing.T) {
	f := newFixture(t)
	f.must(create(t.Context(), f.proxied, "tried", metav1.DryRunAll))
	f.must(create(t.Context(), f.proxied, "made"))
	f.must(f.proxied.Delete(t.Context(), "made", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
	f.sandbox.Git.Push(map[string]string{"a": "1"})
	clone, err := git.Clone(memory.NewStorage(), nil, &git.CloneOptions{URL: f.GitURL})
	f.must(err)
	f.must(clone.Push(&git.PushOptions{RefSpecs: []config.RefSpec{"refs/heads/main:refs/heads/copy"}}))

	want := "[create configmaps default/tried (dry run) create configmaps default/made delete configmaps default/made (dry run) refs git fetch git refs git push git]"
	if got := fmt.Sprint(f.Requests()); got != want {
		t.Errorf("logged %s\nwant   %s", got, want)
	}
	if got := f.Requests()[0].Query; got != "dryRun=All" {
		t.Errorf("the first query is %q", got)
	}
	if writes := f.Requests(faultproxy.Writes); len(writes) != 2 || writes[0].Status != http.StatusCreated || f.sandbox.Git.Head("copy") == "" {
		t.Errorf("the writes are %v", writes)
	}
}

func TestCutsAtTheNthWrite(t *testing.T) {
	for fault, takesEffect := range map[faultproxy.Fault]bool{faultproxy.CutBefore: false, faultproxy.CutAfter: true} {
		t.Run(fmt.Sprint("takes effect ", takesEffect), func(t *testing.T) {
			f := newFixture(t)
			events := f.watch(f.list())
			f.On(faultproxy.Nth(2, faultproxy.Writes), fault)
			f.must(create(t.Context(), f.proxied, "first"))
			cutEarly := f.IsCut()
			second, third := create(t.Context(), f.proxied, "second"), create(t.Context(), f.proxied, "third")
			if cutEarly || !f.IsCut() {
				t.Errorf("cut off before the write: %t; after it: %t", cutEarly, f.IsCut())
			}
			<-f.Dead()
			if second == nil || third == nil || f.exists("second") != takesEffect || f.exists("third") {
				t.Errorf("errors %v and %v; second exists: %t", second, third, f.exists("second"))
			}
			for event := range events.ResultChan() {
				if seen, ok := event.Object.(*corev1.ConfigMap); ok && seen.Name != "first" {
					t.Errorf("the client heard of %s", seen.Name)
				}
			}
		})
	}
}

func TestAnswersLosesAndHangs(t *testing.T) {
	f := newFixture(t)
	for status, is := range map[int]func(error) bool{409: apierrors.IsConflict, 429: apierrors.IsTooManyRequests, 500: apierrors.IsInternalError} {
		remove := f.On(faultproxy.To("configmaps"), faultproxy.Answer(status))
		if err := create(t.Context(), f.proxied, "refused"); !is(err) || f.exists("refused") {
			t.Errorf("%d gave %v", status, err)
		}
		remove()
	}

	f.On(faultproxy.First(1, faultproxy.Any), faultproxy.LoseReply)
	if err := create(t.Context(), f.proxied, "lost"); err == nil || !f.exists("lost") {
		t.Errorf("a lost reply gave %v", err)
	}

	f.On(faultproxy.To(faultproxy.Git), faultproxy.Hang)
	soon, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := git.CloneContext(soon, memory.NewStorage(), nil, &git.CloneOptions{URL: f.GitURL}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a hung remote gave %v", err)
	}
	f.must(create(t.Context(), f.proxied, "fine"))
}

func TestExpiresWatchesUntilTheNextList(t *testing.T) {
	f := newFixture(t)
	version := f.list()
	events := f.watch(version)
	f.ExpireWatches()
	if event, open := <-events.ResultChan(); open {
		t.Fatalf("the watch went on with %v", event)
	}
	if event := <-f.watch(version).ResultChan(); !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Fatalf("resuming gave %v", event)
	}
	events = f.watch(f.list())
	f.must(create(t.Context(), f.direct, "new"))
	if event := <-events.ResultChan(); event.Type != watch.Added {
		t.Errorf("after a list the watch gave %v", event)
	}
}

func TestFreezesAndThaws(t *testing.T) {
	f := newFixture(t)
	events := f.watch(f.list())
	thaw := f.Freeze()
	answered := make(chan error)
	go func() { answered <- create(t.Context(), f.proxied, "held") }()
	f.must(create(t.Context(), f.direct, "meanwhile"))
	select {
	case <-events.ResultChan():
		t.Fatal("an event got through")
	case <-time.After(100 * time.Millisecond):
	}
	if f.exists("held") {
		t.Error("a write got through")
	}
	thaw()
	f.must(<-answered)
	if event := <-events.ResultChan(); event.Object.(*corev1.ConfigMap).Name != "meanwhile" {
		t.Errorf("after the thaw came %v", event)
	}
}
