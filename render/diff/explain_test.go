package diff_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/render/rendertest"
)

func TestExplain(t *testing.T) {
	unit := func(name, fields string) string {
		return rendertest.MachineConfig(name, "worker", rendertest.Config("systemd: {units: [{name: u.service, "+fields+"}]}"))
	}
	r := rendertest.Render(t, nil,
		rendertest.File("10-a", "/etc/a", "1"), rendertest.File("20-a", "/etc/a", "22"),
		rendertest.MachineConfig("00-infra", "infra", rendertest.Config("storage: {files: [{path: /etc/a, contents: {source: 'data:,333'}}]}")),
		unit("10-u", "contents: '[Unit]'"), unit("20-u", "dropins: [{name: x.conf, contents: '[Unit]'}]"),
		rendertest.Kubelet("first", "maxPods: 100, podPidsLimit: 5000, systemReserved: {memory: 3Gi}"),
		rendertest.Kubelet("second", "maxPods: 200, kubeAPIQPS: 0, evictionHard: {memory.available: 1Gi}"),
		rendertest.Pool("infra", "infra"),
		rendertest.MachineConfig("30-k", "worker", "kernelArguments: [console=tty0, 'nosmt intel_iommu=on']"),
		rendertest.MachineConfig("40-k", "worker", "kernelArguments: [console=ttyS0, rd.iscsi.password=hunter2]"),
	)
	const defaults = "MachineConfig/98-worker-generated-kubelet (generated):0"
	for query, want := range map[string][]string{
		"worker /etc/a":    {"2 bytes, mode 0644", "wins MachineConfig/20-a:4", "loses MachineConfig/10-a:2"},
		"infra /etc/a":     {"3 bytes, mode 0644", "wins MachineConfig/00-infra:6", "adds MachineConfig/20-a:4", "loses MachineConfig/10-a:2"},
		"worker u.service": {"contents, drop-in x.conf", "wins MachineConfig/20-u:10", "adds MachineConfig/10-u:8"},
		"worker maxPods":   {"200", "wins KubeletConfig/second:14", "loses KubeletConfig/first:12", "loses " + defaults},
		"infra maxPods": {
			"250", "wins MachineConfig/98-infra-generated-kubelet (generated):0", "loses KubeletConfig/second:14", "loses KubeletConfig/first:12",
		},
		"worker console":                       {"console=tty0 console=ttyS0", "wins MachineConfig/40-k:20", "adds MachineConfig/30-k:18"},
		"worker console=tty0":                  {"console=tty0", "wins MachineConfig/30-k:18"},
		"worker intel-iommu":                   {"nosmt intel_iommu=on", "wins MachineConfig/30-k:18"},
		"worker rd.iscsi.password":             {"rd.iscsi.password=withheld", "wins MachineConfig/40-k:20"},
		"worker podPidsLimit":                  {"4096", "wins KubeletConfig/second:14", "loses KubeletConfig/first:12", "loses " + defaults},
		"worker kubeAPIQPS":                    {"50", "wins the base's default:0", "loses KubeletConfig/second:14", "loses " + defaults},
		"worker evictionHard.memory.available": {"1Gi", "wins KubeletConfig/second:14"},
		"worker systemReserved.memory":         {"3Gi", "wins KubeletConfig/first:12", "loses MachineConfig/00-worker (base):0"},
		"worker /var/lib/kubelet/config.json":  {"contents withheld, mode 0600", "wins MachineConfig/00-worker (base):0"},
	} {
		pool, name, _ := strings.Cut(query, " ")
		e, err := diff.Explain(r, pool, name)
		if err != nil {
			t.Errorf("%s: %v", query, err)
			continue
		}
		got := []string{e.Value}
		for _, claim := range e.Claims {
			got = append(got, fmt.Sprintf("%s %s:%d", claim.Outcome, claim.Object, claim.Line))
		}
		if d := cmp.Diff(want, got); d != "" {
			t.Errorf("%s: %s", query, d)
		}
	}
	for query, want := range map[string]string{
		"workers /etc/a":      "the pools are infra, master, worker",
		"master /etc/a":       "pool infra has it",
		"worker maxPod":       "did you mean maxPods?",
		"worker kubelet.conf": "did you mean /etc/kubernetes/kubelet.conf?",
		"worker /no/such":     "give a file's full path",
	} {
		pool, name, _ := strings.Cut(query, " ")
		if _, err := diff.Explain(r, pool, name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", query, err, want)
		}
	}
}
