// Package rendertest writes short declarations for tests, and renders them.
package rendertest

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/load"
)

// Object gives a YAML document of one line. Metadata and spec are the insides of flow mappings.
func Object(kindName, name, metadata, spec string) string {
	kind, _ := decl.KindNamed(kindName)
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %q, %s}, spec: {%s}}", kind.APIVersion(), kindName, name, metadata, spec)
}

// MachineConfig gives a MachineConfig for a role.
func MachineConfig(name, role, spec string) string {
	return Object(decl.KindMachineConfig, name, "labels: {machineconfiguration.openshift.io/role: "+role+"}", spec)
}

// Config gives the config field of a MachineConfig's spec.
func Config(sections string) string { return "config: {ignition: {version: 3.5.0}, " + sections + "}" }

// File gives a worker's MachineConfig with one file.
func File(name, path, text string) string {
	return MachineConfig(name, "worker", Config(fmt.Sprintf("storage: {files: [{path: %q, mode: 420, contents: {source: %q}}]}", path, "data:,"+url.PathEscape(text))))
}

// Kubelet gives a KubeletConfig for the worker pool.
func Kubelet(name, settings string) string {
	return Object(decl.KindKubeletConfig, name, "",
		`machineConfigPoolSelector: {matchLabels: {pools.operator.machineconfiguration.openshift.io/worker: ""}}, kubeletConfig: {`+settings+"}")
}

// Pool gives a custom pool whose nodes carry a role label.
func Pool(name, nodeRole string) string {
	return Object(decl.KindPool, name, "", "machineConfigSelector: {matchExpressions: [{key: machineconfiguration.openshift.io/role, operator: In, values: [worker, "+
		name+`]}]}, nodeSelector: {matchLabels: {node-role.kubernetes.io/`+nodeRole+`: ""}}`)
}

// Declare loads documents as the file in.yaml, in which the nth stands on line 2n.
func Declare(t testing.TB, documents ...string) *decl.Declarations {
	t.Helper()
	d := load.Stream("in.yaml", strings.NewReader("---\n"+strings.Join(documents, "\n---\n")+"\n"))
	if err := d.Findings.Err(); err != nil {
		t.Fatal(err)
	}
	return d
}

// Live gives documents as a cluster's objects.
func Live(t testing.TB, documents ...string) []*decl.Object {
	t.Helper()
	var objects []*decl.Object
	for _, declared := range Declare(t, documents...).Objects {
		object, err := decl.NewObject(declared.JSON)
		if err != nil {
			t.Fatal(err)
		}
		objects = append(objects, object)
	}
	return objects
}

// Render renders documents over facts, or over the defaults if facts is nil.
func Render(t testing.TB, facts *decl.Facts, documents ...string) *render.Result {
	t.Helper()
	if facts == nil {
		facts = render.DefaultFacts()
	}
	r, err := render.Render(Declare(t, documents...), facts, render.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return r
}
