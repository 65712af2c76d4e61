package e2e

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/test/faultproxy"
	"github.com/poolsync/poolsync/test/sandbox/gitserver"
)

func (w *world) rolesInEffect() bool {
	rights := []authorizationv1.ResourceAttributes{
		{Verb: "watch", Resource: "nodes"},
		{Verb: "create", Resource: "configmaps", Namespace: "poolsync"},
		{Verb: "get", Resource: "secrets", Namespace: "openshift-config", Name: "pull-secret"},
		{Verb: "list", Group: "apps", Resource: "deployments", Namespace: "openshift-machine-config-operator", Name: "machine-config-controller"},
	}
	if w.mode != observe {
		rights = append(rights, authorizationv1.ResourceAttributes{Verb: "create", Resource: "events", Namespace: "default"})
	}
	for _, resource := range rights {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:poolsync:poolsync", ResourceAttributes: &resource,
		}}
		if answer, err := w.Kube.AuthorizationV1().SubjectAccessReviews().Create(w.ctx, review, metav1.CreateOptions{}); err != nil || !answer.Status.Allowed {
			return false
		}
	}
	return true
}

func (w *world) wantIn(what, text string, mentions ...string) {
	w.t.Helper()
	for _, mention := range mentions {
		if !strings.Contains(text, mention) {
			w.t.Errorf("%s lacks %q:\n%s", what, mention, text)
		}
	}
}

func want[T comparable](w *world, what string, got, expected T) {
	w.t.Helper()
	if got != expected {
		w.t.Errorf("%s: got %v, want %v", what, got, expected)
	}
}

// wantRebootsEach checks the nodes, or with no names all nodes.
func (w *world) wantRebootsEach(count int, nodes ...string) {
	w.t.Helper()
	w.quiesce()
	if len(nodes) == 0 {
		nodes = w.NodeNames()
	}
	for _, node := range nodes {
		want(w, "reboots of "+node, w.Daemon.Reboots(node), count)
	}
}

func (w *world) wantNoneMoved() {
	w.t.Helper()
	w.quiesce()
	if sent := w.Daemon.Sent(); len(sent) > 0 {
		w.t.Errorf("nodes were moved: %v", sent)
	}
}

// wantFile checks a file on each node of a pool.
func (w *world) wantFile(pool, path string, mentions ...string) {
	w.t.Helper()
	nodes := w.Daemon.Members(pool)
	if len(nodes) == 0 {
		w.t.Errorf("pool %s has no nodes", pool)
	}
	for _, node := range nodes {
		contents, err := w.Daemon.ReadFile(node, path)
		w.must(err)
		w.wantIn(fmt.Sprintf("%s on %s", path, node), contents, mentions...)
	}
}

// wantQuiet checks that a sync sends no mutating request, not even one without effect, but for the Lease.
func (w *world) wantQuiet(args ...string) {
	w.t.Helper()
	w.quiesce()
	w.proxy.ClearLog()
	w.sync(args...).exits(0)
	w.wantNoWrites()
}

func (w *world) wantNoWrites() {
	w.t.Helper()
	for _, request := range w.proxy.Requests(faultproxy.Mutating) {
		w.t.Errorf("needless request: %s\n%s", request, strings.ToValidUTF8(string(request.Body), ""))
	}
}

func (w *world) wantPaused(pool string, paused bool) {
	w.t.Helper()
	want(w, "paused of pool "+pool, w.pool(pool).Spec.Paused, paused)
}

// renders gives the commits of the rendered branch that record a render, and not only where the rollouts stand. The newest is first.
func (w *world) renders() []gitserver.LogEntry {
	var renders []gitserver.LogEntry
	var before map[string]string
	for _, commit := range slices.Backward(w.Git.Log("rendered")) {
		tree := w.Git.Files(commit.Hash)
		maps.DeleteFunc(tree, func(name, _ string) bool {
			return path.Base(name) == "status.yaml" || strings.Contains("/"+name, "/running/")
		})
		if !maps.Equal(tree, before) {
			renders = slices.Insert(renders, 0, commit)
		}
		before = tree
	}
	return renders
}

func (w *world) renderedCommits() int { return len(w.renders()) }
