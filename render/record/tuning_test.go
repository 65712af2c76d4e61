package record_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/record"
	"github.com/poolsync/poolsync/render/rendertest"
)

func masterTuned(data string) string {
	return rendertest.Object(decl.KindTuned, "site", "namespace: "+mco.TuningNamespace, fmt.Sprintf(
		"profile: [{name: site, data: %q}], recommend: [{profile: site, priority: 10, machineConfigLabels: {%s: master}}]", data, mco.RoleLabel))
}

func masterProfile(argument string) string {
	return rendertest.Object(decl.KindPerformanceProfile, "p", "",
		`nodeSelector: {node-role.kubernetes.io/master: ""}, cpu: {reserved: "0-1", isolated: "2-7"}, additionalKernelArgs: [`+argument+"]")
}

func tunedTree(t *testing.T, r *render.Result) (files map[string][]byte, whole string) {
	files, err := record.Write(r, record.Options{DigestKey: []byte("key")})
	if err != nil {
		t.Fatal(err)
	}
	for _, data := range files {
		whole += string(data)
	}
	return files, whole
}

func TestOthersTuningTextIsWithheld(t *testing.T) {
	documents := []string{masterProfile("a=canary"), masterTuned(
		"[main]\ninclude=openshift-node-performance-p\n[variables]\nused=canary\nunused=canary\n[sysctl]\nb=canary\n[bootloader]\ncmdline_x=+c=canary d=${used} e=1-3\n")}
	if _, whole := tunedTree(t, rendertest.Render(t, nil, documents...)); !strings.Contains(whole, "b=canary") {
		t.Error("declared text is not recorded")
	}
	facts := render.DefaultFacts()
	facts.Objects = append(facts.Objects, rendertest.Live(t, documents...)...)
	_, whole := tunedTree(t, rendertest.Render(t, facts))
	if strings.Contains(whole, "canary") || !strings.Contains(whole, "e=1-3") || !strings.Contains(whole, "isolcpus=managed_irq,2-7") {
		t.Errorf("the record holds others' text, or lacks what the operator makes:\n%s", whole)
	}
}

func TestASecretInDeclaredTuningIsWithheld(t *testing.T) {
	const secret = "hunter2hunter2"
	login := "url=https://admin:" + secret + "@example.com/"
	_, whole := tunedTree(t, rendertest.Render(t, nil, masterProfile(`"`+login+`"`),
		masterTuned("[main]\ninclude=openshift-node-performance-p\n[bootloader]\ncmdline_x="+login+"\n[script]\n"+login+"\n")))
	if strings.Contains(whole, secret) {
		t.Error("the record holds the password")
	}
}

func TestAReloadOfTuneDIsACommit(t *testing.T) {
	before, _ := tunedTree(t, rendertest.Render(t, nil, masterTuned("[sysctl]\na=1\n")))
	previous := fstest.MapFS{}
	for name, data := range before {
		previous[name] = &fstest.MapFile{Data: data}
	}
	result := rendertest.Render(t, nil, masterTuned("[sysctl]\na=2\n"))
	after, _ := tunedTree(t, result)
	if subject, _ := record.Subject(previous, after, result); subject != "master: will reload services on all nodes for TuneD settings" {
		t.Errorf("the subject is %q", subject)
	}
}

func TestAKernelArgumentWithAnotherValueIsListedOnce(t *testing.T) {
	before, _ := tunedTree(t, rendertest.Render(t, nil, masterProfile("a=1, b")))
	result := rendertest.Render(t, nil, masterProfile("a=2, c"))
	after, _ := tunedTree(t, result)
	_, body := record.Subject(asFS(before), after, result)
	for _, line := range []string{"changed kernel argument a (", "removed kernel argument b (", "added kernel argument c ("} {
		if !strings.Contains(body, line) || strings.Count(body, "kernel argument a (") != 1 {
			t.Errorf("want %q, and a only once, in:\n%s", line, body)
		}
	}
}
