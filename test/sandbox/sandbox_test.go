package sandbox_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

func TestTheNextSandboxStartsEmptyOnTheSameServer(t *testing.T) {
	first := newWorld(t, sandbox.Options{Installed: true, Pods: true, Nodes: map[string]int{"master": 1, "worker": 2}})
	first.apply(strings.Replace(machineConfig("stuck", motd, ""), "name: stuck", "name: stuck, finalizers: [example.com/never]", 1))
	first.Git.Push(map[string]string{"a": "1"})
	first.Stop()

	w := newWorld(t, sandbox.Options{})
	if w.Config.Host != first.Config.Host {
		t.Errorf("a new server was started at %s", w.Config.Host)
	}
	pods := w.pods("")
	_, config := w.MachineConfigs.Get(w.ctx, "stuck", metav1.GetOptions{})
	_, namespace := w.Kube.CoreV1().Namespaces().Get(w.ctx, sandbox.Apps, metav1.GetOptions{})
	if len(pods)+len(w.NodeNames()) != 0 || !apierrors.IsNotFound(config) || !apierrors.IsNotFound(namespace) || w.Git.Head("main") != "" {
		t.Errorf("left over: pods %v, nodes %v, config %v, namespace %v", pods, w.NodeNames(), config, namespace)
	}
}

func (w world) pods(app string) []corev1.Pod {
	w.t.Helper()
	list, err := w.Kube.CoreV1().Pods("").List(w.ctx, metav1.ListOptions{})
	w.must(err)
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return app != "" && pod.Labels["app"] != app })
}

func TestABudgetBlocksEvictionAndPodsComeBack(t *testing.T) {
	w := newWorld(t, sandbox.Options{Pods: true, Nodes: map[string]int{"worker": 2}})
	evict := func(pod corev1.Pod) error {
		return w.Kube.PolicyV1().Evictions(pod.Namespace).Evict(w.ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace}})
	}
	api := w.pods("api")
	w.must(w.Cordon(w.ctx, api[0].Spec.NodeName, true))
	w.must(evict(api[0]))
	w.eventually("the pod is gone", func() bool { return len(w.pods("api")) == 1 })
	if err := evict(api[1]); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("evicting the last pod gave %v", err)
	}
	w.must(w.Cordon(w.ctx, api[0].Spec.NodeName, false))
	w.eventually("the budget allows an eviction again", func() bool { return evict(api[1]) == nil })

	added, err := w.AddNodes(w.ctx, "infra", 1)
	w.must(err)
	w.eventually("the new node runs the DaemonSet", func() bool { return len(w.pods("logs")) == 3 })
	w.must(w.RemoveNode(w.ctx, added[0]))
	w.eventually("its pod is gone", func() bool { return len(w.pods("logs")) == 2 })
}

func TestAServiceAccountHasOnlyItsRights(t *testing.T) {
	w := newWorld(t, sandbox.Options{Manifests: "{apiVersion: v1, kind: ServiceAccount, metadata: {name: agent, namespace: default}}"})
	path, err := w.KubeconfigFor(w.ctx, "default", "agent")
	w.must(err)
	config, err := clientcmd.BuildConfigFromFlags("", path)
	w.must(err)
	if _, err := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().List(w.ctx, metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing nodes gave %v", err)
	}
}

func TestTheDaemonOutlivesARestartOfTheAPIServer(t *testing.T) {
	w := newDaemonWorld(t, sandbox.Options{})
	w.annotate(worker, kube.DesiredConfig, "two")
	w.must(w.RestartAPIServer(w.ctx))
	w.serve("drain-two")
	w.serve("uncordon-two")
	w.wantSettledOn("two", "2", 1)
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	const inChild = "SANDBOX_TEST_CHILD"
	if os.Getenv(inChild) != "" {
		w := newWorld(t, sandbox.Options{NoCRDs: true})
		if _, err := w.Pools.List(w.ctx, metav1.ListOptions{}); !apierrors.IsNotFound(err) {
			t.Fatalf("listing pools without the CRDs gave %v", err)
		}
		fmt.Println("up", strings.TrimPrefix(w.Config.Host, "https://"), w.Kubeconfig)
		<-w.ctx.Done()
		return
	}
	w := world{t: t, ctx: t.Context()}
	child := exec.CommandContext(w.ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inChild+"=1")
	output, err := child.StdoutPipe()
	w.must(err)
	w.must(child.Start())
	line, _ := bufio.NewReader(output).ReadString('\n')
	said := strings.SplitN(strings.TrimSpace(line), " ", 3)
	w.must(child.Process.Kill())
	_ = child.Wait()
	if said[0] != "up" {
		t.Fatalf("the child said %q", line)
	}
	w.eventually("its server and files are gone", func() bool {
		connection, dialErr := net.Dial("tcp", said[1])
		if dialErr == nil {
			connection.Close()
		}
		_, statErr := os.Stat(said[2])
		return dialErr != nil && os.IsNotExist(statErr)
	})
}

func BenchmarkNew(b *testing.B) {
	small := map[string]int{"master": 3, "worker": 3}
	sandbox.New(b, sandbox.Options{}).Stop()
	for name, o := range map[string]sandbox.Options{
		"installed":  {Installed: true, Nodes: small},
		"pods":       {Installed: true, Pods: true, Nodes: small},
		"stock":      {Stock: true, Nodes: small},
		"5000-nodes": {RealisticNodes: true, NoFolders: true, Nodes: map[string]int{"worker": 5000}},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				sandbox.New(b, o).Stop()
			}
		})
	}
}
