package daemon

import (
	"context"
	"errors"

	operatorv1 "github.com/openshift/api/operator/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
	"github.com/poolsync/poolsync/test/sandbox/operator"
)

var errStalePolicy = errors.New("the operator has not copied the node disruption policy to its status in time")

// decide prices a move by what the cluster holds at this moment.
func (m *machine) decide(ctx context.Context, planned move) (Action, error) {
	d := m.daemon
	// The cache must not be later than whoever sent the node. In an outage it is all there is.
	_ = d.policies.CatchUp(ctx)
	r := rules{release: kube.RunningRelease(d.releases)}
	settings := d.settings()
	r.waived = settings.Spec.IrreconcilableValidationOverrides.Storage // The API server has the field only where it counts.
	// An irreconcilable change ends before the wait for the policy.
	if err := reconcilable(planned.old, planned.next, r.waived); err != nil {
		return None, err
	}
	if !isObserved(settings) && r.release > 16 {
		if err := m.annotate(ctx, m.working()); err != nil {
			return None, err
		}
		err := m.waitUntil(ctx, limitIn(&d.policyTimeout), func() bool {
			settings = d.settings()
			return isObserved(settings)
		})
		if errors.Is(err, errTimeout) {
			return None, errStalePolicy
		}
		if err != nil {
			return None, err
		}
	}
	r.policy = settings.Status.NodeDisruptionPolicyStatus.ClusterPolicies
	if settings.Name == "" {
		// A real operator would have made the object, with the defaults in its status.
		r.policy = operator.Policies(r.release, operatorv1.NodeDisruptionPolicyConfig{})
	}
	if r.release <= 19 {
		_, err := d.clients.Kube.CoreV1().ConfigMaps(kube.OperatorNamespace).Get(ctx, "image-registry-override-drain", metav1.GetOptions{})
		r.drainOverridden = err == nil
	}
	return r.cost(planned)
}

func (d *Daemon) settings() *operatorv1.MachineConfiguration {
	return kube.Typed[operatorv1.MachineConfiguration](d.policies.Get(kube.Singleton))
}

func isObserved(settings *operatorv1.MachineConfiguration) bool {
	return settings.Status.ObservedGeneration == settings.Generation
}
