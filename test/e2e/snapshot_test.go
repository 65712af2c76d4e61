package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/poolsync/poolsync/agent"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/test/sandbox"
	"github.com/poolsync/poolsync/test/sandbox/gitserver"
)

// snapshot is a sandbox of workers at a moment when none is under way: its objects and both branches.
type snapshot struct {
	Taken         time.Time
	Mode, Release string
	Objects       []*unstructured.Unstructured
	// Nodes holds each worker's annotations, in the order of their names.
	Nodes []map[string]string
	// Main and Rendered are the commits, the oldest first.
	Main, Rendered []commit
}

type commit struct {
	Hash, Message string
	Files         files
}

// The annotation by which the daemon says what a node runs.
const currentConfig = "machineconfiguration.openshift.io/currentConfig"

// snapshotKinds are in an order that has owners before what they own.
var snapshotKinds = []string{
	decl.KindControllerConfig, decl.KindPool, decl.KindMachineConfiguration, decl.KindNode, decl.KindImage, decl.KindCredentialProviderConfig,
	decl.KindKubeletConfig, decl.KindContainerRuntimeConfig, decl.KindMachineConfig, "ConfigMap", "Secret",
}

func (w *world) clientOf(kind string) dynamic.ResourceInterface {
	if known, isInput := decl.KindNamed(kind); isInput {
		return w.Dynamic.Resource(known.Resource)
	}
	return w.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s")).Namespace(agent.DefaultNamespace)
}

func (w *world) saveSnapshot(file, release string) {
	w.quiesce()
	s := snapshot{Taken: time.Now(), Mode: w.mode, Release: release, Main: w.commitsOf("main"), Rendered: w.commitsOf("rendered")}
	for _, kind := range snapshotKinds {
		list, err := w.clientOf(kind).List(w.ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		w.must(err)
		for i := range list.Items {
			s.Objects = append(s.Objects, &list.Items[i])
		}
	}
	for _, name := range w.NodeNames() {
		s.Nodes = append(s.Nodes, w.node(name).Annotations)
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	w.must(json.NewEncoder(packer).Encode(s))
	w.must(packer.Close())
	w.must(os.WriteFile(file, packed.Bytes(), 0o644))
}

func (w *world) commitsOf(branch string) (commits []commit) {
	for _, entry := range slices.Backward(w.Git.Log(branch)) {
		commits = append(commits, commit{entry.Hash, entry.Message, w.Git.Files(entry.Hash)})
	}
	return commits
}

func readSnapshot(t *testing.T, file string) []byte {
	packed, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(unpacker)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

var timestamp = regexp.MustCompile(`20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z`)

// restored gives a sandbox as a snapshot has it. Two things cannot be as they were, and are
// replaced wherever they stand: the hashes of the source's commits, and all times, which move on to now.
func restored(t *testing.T, file string) *world {
	text, s := readSnapshot(t, file), &snapshot{}
	if err := json.Unmarshal(text, s); err != nil {
		t.Fatal(err)
	}
	w := emptyWorld(t, sandbox.Options{Release: s.Release, Installed: true, Stock: s.Mode == alongside})
	w.mode = s.Mode
	for _, old := range s.Main {
		hash := w.Git.Commit(gitserver.Change{Message: old.Message, Files: old.Files, Removed: slices.Collect(maps.Keys(w.Git.Files("main")))})
		text = bytes.ReplaceAll(text, []byte(old.Hash), []byte(hash))
	}
	elapsed := time.Since(s.Taken).Truncate(time.Second)
	text = timestamp.ReplaceAllFunc(text, func(stamp []byte) []byte {
		then, err := time.Parse(time.RFC3339Nano, string(stamp))
		w.must(err)
		return []byte(then.Add(elapsed).Format(time.RFC3339Nano))
	})
	s = &snapshot{}
	w.must(json.Unmarshal(text, s))
	for _, old := range s.Rendered {
		w.Git.Commit(gitserver.Change{Branch: "rendered", Message: old.Message, Files: old.Files, Removed: slices.Collect(maps.Keys(w.Git.Files("rendered")))})
	}

	if w.Stock != nil {
		w.must(w.Stock.Stop(w.ctx))
	}
	w.apply("admin", "{apiVersion: v1, kind: Namespace, metadata: {name: "+agent.DefaultNamespace+"}}")
	for _, object := range s.Objects {
		w.restoreObject(object)
	}
	w.restoreNodes(s)
	if w.Stock != nil {
		w.must(w.Stock.Start(w.ctx))
	}
	w.quiesce()
	w.Daemon.ResetRecords()
	return w
}

// restoreObject also restores who owns which field, by which the agent tells its own pause from a person's.
func (w *world) restoreObject(saved *unstructured.Unstructured) {
	client, object := w.clientOf(saved.GetKind()), saved.DeepCopy()
	owners := object.GetOwnerReferences()
	for i, owner := range owners {
		live, err := w.clientOf(owner.Kind).Get(w.ctx, owner.Name, metav1.GetOptions{})
		w.must(err)
		owners[i].UID = live.GetUID()
	}
	object.SetOwnerReferences(owners)
	object.SetUID("")
	object.SetResourceVersion("")
	live, err := client.Create(w.ctx, object, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		live, err = client.Get(w.ctx, object.GetName(), metav1.GetOptions{})
		w.must(err)
		object.SetResourceVersion(live.GetResourceVersion())
		live, err = client.Update(w.ctx, object, metav1.UpdateOptions{})
	}
	w.must(err)
	if status, hasStatus := object.Object["status"].(map[string]any); hasStatus {
		if status["observedGeneration"] == saved.GetGeneration() {
			status["observedGeneration"] = live.GetGeneration()
		}
		live.Object["status"] = status
		live, err = client.UpdateStatus(w.ctx, live, metav1.UpdateOptions{})
		w.must(err)
	}
	live.SetManagedFields(saved.GetManagedFields())
	_, err = client.Update(w.ctx, live, metav1.UpdateOptions{})
	w.must(err)
}

// restoreNodes boots each worker while the pool serves the config that it ran.
func (w *world) restoreNodes(s *snapshot) {
	pool := s.Objects[slices.IndexFunc(s.Objects, func(o *unstructured.Unstructured) bool {
		return o.GetKind() == decl.KindPool && o.GetName() == "worker"
	})]
	for _, annotations := range s.Nodes {
		serving := pool.DeepCopy()
		for _, part := range []string{"spec", "status"} {
			w.must(unstructured.SetNestedField(serving.Object, annotations[currentConfig], part, "configuration", "name"))
		}
		w.restoreObject(serving)
		w.must(w.Daemon.CatchUp(w.ctx))
		names, err := w.AddNodes(w.ctx, "worker", 1)
		w.must(err)
		w.must(w.Daemon.WaitDone(w.ctx, names...))
		w.annotateNode(names[0], annotations)
	}
	w.restoreObject(pool)
}
