package render_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/poolsync/poolsync/internal/decl"
)

const lagOfWorker = "stock-lag MachineConfigPool/worker"

func node(spec string) string { return object("Node", "cluster", "{"+spec+"}") }

// settled gives a cluster on which the stock controller has just started with these declarations.
func settled(t *testing.T, documents ...string) *decl.Facts {
	t.Helper()
	facts := cluster(t, node(""))
	fresh := mustRender(t, declare(t, documents...), facts)
	facts.Objects = append(facts.Objects, baseOf(fresh, "abc123")...)
	facts.Stock = &decl.Stock{}
	result := mustRender(t, declare(t, documents...), facts)
	expect(t, result.Findings)
	if got, want := result.Pool("worker").Rendered.Name, fresh.Pool("worker").Rendered.Name; got != want {
		t.Fatalf("with no history the prediction is %s, want %s", got, want)
	}
	return result.Facts
}

func TestANewPoolInheritsTheWorkersKubeletConfigUntilTheNodeChanges(t *testing.T) {
	pods := kubeletConfig("pods", "worker", "maxPods: 300")
	lagging := mustRender(t, declare(t, pods, customPool("infra")), settled(t, pods))
	expectInFile(t, lagging, "infra", kubeletConf, "maxPods: 300\n")
	expect(t, lagging.Findings, "stock-lag MachineConfigPool/infra")
	if message := lagging.Findings[0].Message; !strings.Contains(message, "98-infra-generated-kubelet is missing") {
		t.Errorf("got %s", message)
	}

	caughtUp := mustRender(t, declare(t, pods, customPool("infra"), node("cgroupMode: v2")), lagging.Facts)
	expectInFile(t, caughtUp, "infra", kubeletConf, "maxPods: 250\n")
	expect(t, caughtUp.Findings)
}

func TestLagThatChangesNoRenderIsNotWarnedOf(t *testing.T) {
	result := mustRender(t, declare(t, customPool("infra")), settled(t))
	expect(t, result.Findings)
	if names := generated(result, "97-infra"); names != nil {
		t.Errorf("predicted %v", names)
	}
}

func TestAKubeletConfigKeepsItsLatencyProfileUntilItChanges(t *testing.T) {
	pods, medium := kubeletConfig("pods", "worker", "maxPods: 300"), node("workerLatencyProfile: MediumUpdateAverageReaction")
	lagging := mustRender(t, declare(t, pods, medium), settled(t, pods))
	expectInFile(t, lagging, "worker", kubeletConf, "nodeStatusUpdateFrequency: 10s\n")
	expect(t, lagging.Findings, lagOfWorker)

	for name, c := range map[string]struct {
		pods     string
		fresh    []string
		changing []decl.Ref
	}{
		"edited":    {pods: kubeletConfig("pods", "worker", "maxPods: 301")},
		"rewritten": {pods: pods, fresh: []string{"99-worker-generated-kubelet"}},
		"changing":  {pods: pods, changing: []decl.Ref{{Kind: "KubeletConfig", Name: "pods"}}},
	} {
		t.Run(name, func(t *testing.T) {
			facts, history := *lagging.Facts, *lagging.Facts.Stock
			history.Fresh, history.Changing, facts.Stock = c.fresh, c.changing, &history
			result := mustRender(t, declare(t, c.pods, medium), &facts)
			expectInFile(t, result, "worker", kubeletConf, "nodeStatusUpdateFrequency: 20s\n")
			expect(t, result.Findings)
		})
	}
}

func TestAJumpOfTheLatencyProfileIsIgnored(t *testing.T) {
	result := mustRender(t, declare(t, node("workerLatencyProfile: LowUpdateSlowReaction")), settled(t))
	expectInFile(t, result, "worker", kubeletConf, "nodeStatusUpdateFrequency: 10s\n")
	expect(t, result.Findings, lagOfWorker)
}

func TestAChangedBaseIsHiddenByTheStandingKubeletConf(t *testing.T) {
	facts := settled(t)
	at := slices.IndexFunc(facts.Objects, func(o *decl.Object) bool { return o.Name == "01-worker-kubelet" })
	moved := edited(t, cluster(t), "ControllerConfig", "172.30.0.10", "172.30.0.11")
	newBase := baseOf(mustRender(t, declare(t), moved), "abc123")
	facts.Objects[at] = newBase[len(newBase)-1]

	result := mustRender(t, declare(t), facts)
	expectInFile(t, result, "worker", kubeletConf, "172.30.0.10")
	expect(t, result.Findings, lagOfWorker)
}

func TestPoolsThatStartOrStopMatching(t *testing.T) {
	debug := object("ContainerRuntimeConfig", "debug", "{machineConfigPoolSelector: {matchLabels: {debug: 'on'}}, containerRuntimeConfig: {logLevel: debug}}")
	labelled := func(pool string) string { return object("MachineConfigPool", pool+", labels: {debug: 'on'}", "{}") }
	moved := mustRender(t, declare(t, debug, labelled("master")), settled(t, debug, labelled("worker")))
	if got := slices.Concat(generated(moved, "99-master-generated-cont"), generated(moved, "99-worker-generated-cont")); !slices.Equal(got, []string{"99-worker-generated-containerruntime"}) {
		t.Errorf("predicted %v", got)
	}
	expect(t, moved.Findings, lagOfWorker, "stock-lag MachineConfigPool/master")

	deleted := mustRender(t, declare(t), moved.Facts)
	expect(t, deleted.Findings)
	if got := generated(deleted, "99-worker-generated-cont"); got != nil {
		t.Errorf("%v outlives its owner", got)
	}
}

func TestRegistriesNeverLag(t *testing.T) {
	result := mustRender(t, declare(t, image("insecureRegistries: [a.example.com]")), settled(t))
	expectInFile(t, result, "worker", "/etc/containers/registries.conf", "a.example.com")
	expect(t, result.Findings)
}
