// Package others plays the tools and operators that change a cluster's pools
// behind poolsync's back. Each writes under its own service account and field manager.
package others

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// retryPause is the wait of an actor that is refused, or has nothing to do yet.
const retryPause = 50 * time.Millisecond

// Actor is a service account, and the field manager that it writes as.
type Actor struct{ Namespace, Account, Manager string }

// The actors of this package.
var (
	ArgoCD         = Actor{"openshift-gitops", "openshift-gitops-argocd-application-controller", "argocd-controller"}
	TuningOperator = Actor{"openshift-cluster-node-tuning-operator", "cluster-node-tuning-operator", "cluster-node-tuning-operator"}
	SRIOVOperator  = Actor{"openshift-sriov-network-operator", "sriov-network-operator", "sriov-network-operator"}
)

// Actors act on one cluster.
type Actors struct {
	config    *rest.Config
	tasks     *kube.Tasks
	rotations atomic.Int64
}

// New is called by package sandbox. What keeps running ends with the tasks.
func New(config *rest.Config, tasks *kube.Tasks) *Actors {
	return &Actors{config: config, tasks: tasks}
}

// As gives clients that admission takes for the actor. They may do anything.
func (a *Actors) As(actor Actor) (*kube.Clients, error) {
	return kube.NewClients(kube.AsServiceAccount(a.config, actor.Namespace, actor.Account), actor.Manager)
}

// TunedPrefix and a role name the MachineConfig that Tune writes.
const TunedPrefix = "50-nto-" //nolint:misspell // It is short for the Node Tuning Operator.

// Tune has the Node Tuning Operator write a MachineConfig with one kernel
// argument, which reboots the nodes of that role.
func (a *Actors) Tune(ctx context.Context, role, kernelArgument string) error {
	clients, err := a.As(TuningOperator)
	if err != nil {
		return err
	}
	return clients.Apply(ctx, TuningOperator.Manager, fmt.Sprintf(`
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: %q, labels: {machineconfiguration.openshift.io/role: %q}}
spec: {kernelArguments: [%q]}`, TunedPrefix+role, role, kernelArgument))
}

// RotatePullSecret has an administrator add a new registry to the pull secret,
// which needs no drain. It gives that registry's name, which is then in each
// updated node's /var/lib/kubelet/config.json.
func (a *Actors) RotatePullSecret(ctx context.Context) (registry string, err error) {
	const namespace, name, manager = "openshift-config", "pull-secret", "oc"
	clients, err := kube.NewClients(a.config, manager)
	if err != nil {
		return "", err
	}
	secrets := clients.Kube.CoreV1().Secrets(namespace)
	secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	var logins struct {
		Auths map[string]json.RawMessage `json:"auths"`
	}
	if json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &logins) != nil || len(logins.Auths) == 0 {
		return "", errors.New("the pull secret holds no login")
	}
	registry = fmt.Sprintf("rotated-%d.example.com", a.rotations.Add(1))
	// With a login that is there already, which tests know to search for.
	logins.Auths[registry] = logins.Auths[slices.Min(slices.Collect(maps.Keys(logins.Auths)))]
	if secret.Data[corev1.DockerConfigJsonKey], err = json.Marshal(logins); err != nil {
		return "", err
	}
	_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	return registry, err
}
