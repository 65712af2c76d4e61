package operator

import (
	"context"
	"slices"
	"sync"
	"time"

	operatorv1 "github.com/openshift/api/operator/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

type (
	action     = operatorv1.NodeDisruptionPolicyStatusAction
	filePolicy = operatorv1.NodeDisruptionPolicyStatusFile
	unitPolicy = operatorv1.NodeDisruptionPolicyStatusUnit
)

var (
	nothing       = action{Type: operatorv1.NoneStatusAction}
	reloadSystemd = action{Type: operatorv1.DaemonReloadStatusAction}
	reloadCRIO    = action{Type: operatorv1.ReloadStatusAction, Reload: &operatorv1.ReloadService{ServiceName: "crio.service"}}
	updateTrust   = restart("coreos-update-ca-trust.service")
)

func restart(service operatorv1.NodeDisruptionPolicyServiceName) action {
	return action{Type: operatorv1.RestartStatusAction, Restart: &operatorv1.RestartService{ServiceName: service}}
}

func defaults(release kube.Release) (policy operatorv1.NodeDisruptionPolicyClusterStatus) {
	file := func(path string, actions ...action) {
		policy.Files = append(policy.Files, filePolicy{Path: path, Actions: actions})
	}
	policy.SSHKey.Actions = []action{nothing}
	file("/var/lib/kubelet/config.json", nothing)
	file("/etc/nmstate/openshift", nothing)
	file("/etc/containers/policy.json", reloadCRIO)
	file("/etc/containers/registries.d", reloadCRIO)
	file("/etc/machine-config-daemon/no-reboot/containers-gpg.pub", reloadCRIO)
	file("/etc/containers/registries.conf", action{Type: operatorv1.SpecialStatusAction})
	file("/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt", updateTrust, restart("crio.service"))
	if release <= 16 {
		file("/etc/kubernetes/kubelet-ca.crt", nothing)
	} else {
		file("/etc/crio/policies", reloadCRIO)
	}
	if release >= 22 {
		const registry = "iri-registry.service"
		file("/etc/pki/ca-trust/source/anchors/iri-root-ca.crt", updateTrust)
		file("/etc/kubernetes/credential-providers", restart("kubelet.service"))
		file("/etc/systemd/system/kubelet.service.d/40-kubelet-crio-image-credential-provider.conf", reloadSystemd, restart("kubelet.service"))
		file("/etc/iri-registry", restart(registry))
		file("/usr/local/bin/load-registry-image.sh", restart(registry))
		policy.Units = []unitPolicy{{Name: registry, Actions: []action{reloadSystemd, restart(registry)}}}
	}
	return policy
}

// Policies lays a user's policy over a release's defaults. An entry replaces the
// default of the very same path or name, and the others follow the defaults.
func Policies(release kube.Release, user operatorv1.NodeDisruptionPolicyConfig) operatorv1.NodeDisruptionPolicyClusterStatus {
	policy := defaults(release)
	for _, file := range user.Files {
		policy.Files = put(policy.Files, filePolicy{Path: file.Path, Actions: asStatus(file.Actions)}, func(f filePolicy) bool { return f.Path == file.Path })
	}
	for _, unit := range user.Units {
		policy.Units = put(policy.Units, unitPolicy{Name: unit.Name, Actions: asStatus(unit.Actions)}, func(u unitPolicy) bool { return u.Name == unit.Name })
	}
	if len(user.SSHKey.Actions) > 0 {
		policy.SSHKey.Actions = asStatus(user.SSHKey.Actions)
	}
	return policy
}

func put[T any](entries []T, entry T, replaces func(T) bool) []T {
	at := slices.IndexFunc(entries, replaces)
	if at < 0 {
		return append(entries, entry)
	}
	entries[at] = entry
	return entries
}

// asStatus never gives nil, which the API server would refuse.
func asStatus(actions []operatorv1.NodeDisruptionPolicySpecAction) []action {
	converted := []action{}
	for _, a := range actions {
		converted = append(converted, action{Type: operatorv1.NodeDisruptionPolicyStatusActionType(a.Type), Reload: a.Reload, Restart: a.Restart})
	}
	return converted
}

// SetPolicyDelay sets the wait between an edit of the MachineConfiguration and its status. It is 0 at first.
func (s *StandIn) SetPolicyDelay(delay time.Duration) { s.policyDelay.Store(int64(delay)) }

// HoldPolicy leaves the MachineConfiguration's status as it is, observedGeneration included, until released.
func (s *StandIn) HoldPolicy() (release func()) {
	s.policyHolds.Add(1)
	return sync.OnceFunc(func() {
		s.policyHolds.Add(-1)
		s.copying.Add(kube.Singleton)
	})
}

func (s *StandIn) copyPolicy(ctx context.Context, name string) error {
	object := s.settings.Get(name)
	if object == nil || s.policyHolds.Load() > 0 {
		return nil
	}
	settings := kube.Typed[operatorv1.MachineConfiguration](object)
	policy := operatorv1.NodeDisruptionPolicyStatus{ClusterPolicies: Policies(kube.RunningRelease(s.releases), settings.Spec.NodeDisruptionPolicy)}
	if settings.Status.ObservedGeneration == settings.Generation && equality.Semantic.DeepEqual(settings.Status.NodeDisruptionPolicyStatus, policy) {
		return nil
	}
	untyped, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&policy)
	if err != nil {
		return err
	}
	next := object.DeepCopy()
	next.Object["status"] = map[string]any{"observedGeneration": settings.Generation, "nodeDisruptionPolicyStatus": untyped}
	written, err := s.clients.Dynamic.Resource(kube.MachineConfigurations).UpdateStatus(ctx, next, metav1.UpdateOptions{})
	if err != nil {
		return err
	}
	return s.settings.Await(ctx, written)
}
