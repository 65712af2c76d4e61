package rollout

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func selectingPool(name string, selector *metav1.LabelSelector) *mcfgv1.MachineConfigPool {
	return &mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: mcfgv1.MachineConfigPoolSpec{NodeSelector: selector}}
}

func labelledNode(name string, set map[string]string) *Node {
	return ObserveNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set}})
}

func TestWhichPoolANodeBelongsTo(t *testing.T) {
	pools := []*mcfgv1.MachineConfigPool{selectingPool("empty", &metav1.LabelSelector{}), selectingPool("unset", nil)}
	for _, name := range []string{"worker", "infra", "master", "gpu", "arbiter"} {
		pools = append(pools, selectingPool(name, &metav1.LabelSelector{MatchLabels: map[string]string{name: ""}}))
	}
	for roles, want := range map[string]string{
		"worker":                          "worker",
		"worker infra":                    "infra",
		"infra":                           "infra",
		"master worker":                   "master",
		"master worker infra":             "master",
		"worker arbiter":                  "arbiter",
		"worker infra gpu":                "outside, in conflict [gpu infra]",
		"master infra arbiter":            "outside, in conflict [arbiter infra]",
		"other":                           "outside",
		"worker kubernetes.io/os=windows": "",
	} {
		set := map[string]string{}
		for _, role := range strings.Fields(roles) {
			key, value, _ := strings.Cut(role, "=")
			set[key] = value
		}
		a, got := assignHomes([]*Node{labelledNode("n", set)}, pools, nil), ""
		for i, members := range a.Members {
			got += strings.Repeat(pools[i].Name, len(members))
		}
		got += strings.Repeat("outside", len(a.Outside))
		for _, conflict := range a.Conflicts {
			got += fmt.Sprint(", in conflict ", conflict.Pools)
		}
		if got != want {
			t.Errorf("a node with %q is %q, want %q", roles, got, want)
		}
	}
}

// Nodes and the selector change between calls, and what was known is handed on.
func TestMatchingAgreesWithKubernetes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	keys, values := []string{"a", "ab", corev1.LabelHostname}, []string{"", "x", "y", "z"}
	var known *Homes
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"a": "x"}}
	for range 3000 {
		if random.IntN(3) == 0 {
			e := metav1.LabelSelectorRequirement{Key: pick(keys...), Operator: metav1.LabelSelectorOperator(pick("In", "NotIn", "Exists", "DoesNotExist"))}
			if strings.HasSuffix(string(e.Operator), "In") {
				e.Values = []string{pick(values...), pick(values...)}
			}
			selector.MatchExpressions, selector.MatchLabels = []metav1.LabelSelectorRequirement{e}, nil
			if random.IntN(2) == 0 {
				selector.MatchLabels = map[string]string{pick(keys...): pick(values...)}
			}
		}
		reference, err := metav1.LabelSelectorAsSelector(selector)
		if err != nil {
			t.Fatal(err)
		}
		var nodes, want []*Node
		for range random.IntN(6) {
			set := map[string]string{pick(keys...): pick(values...), pick(keys...): pick(values...)}
			if nodes = append(nodes, labelledNode(fmt.Sprint(set), set)); reference.Matches(labels.Set(set)) {
				want = append(want, nodes[len(nodes)-1])
			}
		}
		a := assignHomes(nodes, []*mcfgv1.MachineConfigPool{selectingPool("infra", selector)}, known)
		if known = a.Homes; !slices.Equal(a.Members[0], want) {
			t.Fatalf("%s selects %d of %d nodes, want %d", reference, len(a.Members[0]), len(nodes), len(want))
		}
	}
}
