package rollout

import (
	"encoding/json"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

var testMove = Move{From: "a", To: "b", At: noon.UnixMilli() + 5, Round: 2, Fault: "down", Blameless: true}

func liveNode() *corev1.Node {
	const mco = "machineconfiguration.openshift.io/"
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: "n", ResourceVersion: "7", CreationTimestamp: metav1.NewTime(noon),
			Labels: map[string]string{corev1.LabelHostname: "n", corev1.LabelTopologyZone: "east", "role": "", "ro": "x"},
			Annotations: map[string]string{
				mco + "currentConfig": "a", mco + "desiredConfig": "b", mco + "state": "Degraded", mco + "reason": "why",
				mco + "desiredDrain": "drain-b", mco + "lastAppliedDrain": "uncordon-a", mco + "controlPlaneTopology": "HighlyAvailable",
				mco + "firstPivotConfig": "a", mco + "desiredImage": "image",
				MoveKey: testMove.String(), ServedKey: stamp(noon), CordonKey: "true",
			},
		},
		Spec:   corev1.NodeSpec{Unschedulable: true, Taints: []corev1.Taint{{Key: "UpdateInProgress", Effect: "PreferNoSchedule"}}},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: "Ready", Status: "True", LastTransitionTime: metav1.NewTime(noon)}}},
	}
}

func TestObserveNodeReadsEveryTrait(t *testing.T) {
	n := ObserveNode(liveNode())
	want := Traits{
		CurrentConfig: "a", DesiredConfig: "b", State: "Degraded", Reason: "why", DesiredDrain: "drain-b", LastAppliedDrain: "uncordon-a",
		Ready: true, Cordoned: true, OurCordon: true, Layered: true, Tainted: true, AsBooted: true, Labels: n.Labels,
		Zone: "east", Topology: "HighlyAvailable", Created: noon.Unix(), ReadyChanged: noon.Unix(), Move: testMove, Served: noon.UnixMilli(),
	}
	if n.Traits != want || n.Name != "n" || n.ResourceVersion != "7" {
		t.Errorf("got  %+v\nwant %+v", n.Traits, want)
	}
	if !maps.Equal(n.Labels.Map(), liveNode().Labels) || n.Labels.Get("ro") != "x" || !n.Labels.Has("role") || n.Labels.Has("rol") {
		t.Errorf("the labels are %v", n.Labels.Map())
	}
}

func TestDamagedNotesCountAsNone(t *testing.T) {
	for _, text := range []string{"yes", "{}", `{"to": 1}`, `{"to":"b","at":"noon"}`} {
		if ParseMove(text) != (Move{}) || ParseStamp(text) != 0 {
			t.Errorf("%q is read as %+v and %d", text, ParseMove(text), ParseStamp(text))
		}
	}
}

func TestReadiness(t *testing.T) {
	for conditions, want := range map[string]bool{
		"": true, "Ready=True MemoryPressure=True DiskPressure=False": true, "Ready=Unknown": false,
		"DiskPressure=True Ready=True": false, "Ready=True NetworkUnavailable=True": false,
	} {
		var node corev1.Node
		for _, condition := range strings.Fields(conditions) {
			kind, status, _ := strings.Cut(condition, "=")
			node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeConditionType(kind), Status: corev1.ConditionStatus(status)})
		}
		if ObserveNode(&node).Ready != want {
			t.Errorf("with %q, ready is not %t", conditions, want)
		}
	}
}

func TestSameIgnoresOnlyWhatNoDecisionReads(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*corev1.Node)
		same   bool
	}{
		"a heartbeat": {func(n *corev1.Node) {
			n.ResourceVersion, n.Status.Conditions[0].LastHeartbeatTime = "8", metav1.NewTime(noon)
		}, true},
		"another annotation": {func(n *corev1.Node) { n.Annotations["other"] = "x" }, true},
		"a label":            {func(n *corev1.Node) { n.Labels["role"] = "x" }, false},
		"the host name":      {func(n *corev1.Node) { n.Labels[corev1.LabelHostname] = "x" }, false},
		"a taint":            {func(n *corev1.Node) { n.Spec.Taints[0].Value = "x" }, false},
		"the state":          {func(n *corev1.Node) { n.Annotations[StateKey] = StateDone }, false},
	} {
		live := liveNode()
		before := ObserveNode(live)
		if c.change(live); before.Same(ObserveNode(live)) != c.same {
			t.Errorf("after %s, Same is not %t", name, c.same)
		}
	}
}

func TestEveryFieldOfAPoolStateIsComparedAndStored(t *testing.T) {
	samples := []any{"x", true, 1, time.Second, noon, []string{"x"}, &Halt{Node: "n", Cause: "failed", At: noon, RolledBack: true},
		Origin{Others: []string{"x"}}, Act{Config: "x", At: noon}, &Breach{Config: "x", Nodes: []string{"n"}, At: noon}}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[PoolState]()) {
		if field.Anonymous {
			continue
		}
		var changed, loaded PoolState
		for _, sample := range samples {
			if reflect.TypeOf(sample) == field.Type {
				reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index).Set(reflect.ValueOf(sample))
			}
		}
		stored, err := json.Marshal(changed)
		if err == nil {
			err = json.Unmarshal(stored, &loaded)
		}
		if err != nil || changed.Equal(&PoolState{}) || !changed.Equal(&loaded) {
			t.Errorf("%s is not compared, or does not survive as %s: %v", field.Name, stored, err)
		}
	}
}

func TestStateIsNeverChangedInPlaceAndStaysSmall(t *testing.T) {
	first := State{}.Clear("worker", "a", "1", true, noon).Approve("worker", "a")
	before, _ := json.Marshal(first)
	s := first
	for i := range 100 {
		s = s.Approve("worker", "never cleared "+strconv.Itoa(i)).Clear("worker", strconv.Itoa(i), "2", true, noon).OverrideFor("worker", strconv.Itoa(i)).SetUnconfirmed("worker", true)
	}
	if size, _ := json.Marshal(s); len(size) > 500 {
		t.Errorf("State grew to %s", size)
	}
	if len(first.Clear("worker", "b", "2", true, noon).Forget("worker").Pools)+len(first.Forget("worker").Pools) != 0 {
		t.Error("a forgotten pool is still there")
	}
	if after, _ := json.Marshal(first); string(after) != string(before) {
		t.Errorf("%s became %s", before, after)
	}
}

func TestOneLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n mismatch:\r\n-secret":           "mismatch:",
		"a\x1b[0m\u202eb\tc":                "a [0m b c",
		"token " + strings.Repeat("s", 400): "token ...",
	} {
		if got := oneLine(text); got != want {
			t.Errorf("%.40q gives %q, want %q", text, got, want)
		}
	}
}
