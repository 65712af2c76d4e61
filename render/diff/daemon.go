package diff

import (
	"encoding/json"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	operatorv1 "github.com/openshift/api/operator/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
)

// Daemon is all that decides what a move costs a node, beside the two configs.
// The zero value is a daemon of any release, with no policy of the user's.
type Daemon struct {
	// Release carries out the move. If it is nil, the worst of all releases counts.
	Release *mco.Release
	// Doubted is set if the cluster does not behave as its release is known to. The worst of its neighbours then counts.
	Doubted bool
	// Configuration is the live MachineConfiguration, whose status the daemon reads. It may be nil.
	Configuration *operatorv1.MachineConfiguration
	// Objects waive some refusals. Without Configuration, the MachineConfiguration among them gives the policy.
	Objects []*decl.Object
	// SingleNode is set for the topology SingleReplica, whose nodes are never drained.
	SingleNode bool
	// Layered is set for nodes that run an image built on the cluster.
	Layered bool
}

// DaemonOf gives the daemon that a cluster has once a render's objects are applied.
func DaemonOf(r *render.Result) Daemon {
	controller := decl.Find(r.Objects, decl.Ref{Kind: decl.KindControllerConfig, Name: mco.ControllerConfigName})
	var config struct {
		Spec struct{ Infra configv1.Infrastructure }
	}
	// The render has already refused a ControllerConfig that does not decode.
	_ = json.Unmarshal(controller.JSON, &config)
	return Daemon{
		Release: r.Release, Doubted: len(r.PricedBy()) > 1, Objects: r.Objects,
		SingleNode: config.Spec.Infra.Status.ControlPlaneTopology == configv1.SingleReplicaTopologyMode,
	}
}

func (d Daemon) releases() []*mco.Release {
	switch {
	case d.Release == nil:
		return mco.Releases()
	case d.Doubted || d.Release.Knowledge == mco.Guessed:
		return d.Release.Neighbours()
	}
	return []*mco.Release{d.Release}
}

// policies gives each policy that may be in force when the node starts.
func (d Daemon) policies() []*policy {
	everythingReboots := &policy{users: rebooting}
	wanted, err := d.wanted()
	if err != nil {
		// The API server refuses such a policy, and the checks say so.
		return []*policy{everythingReboots}
	}
	var status operatorv1.NodeDisruptionPolicyClusterStatus
	if d.Configuration != nil {
		status = d.Configuration.Status.NodeDisruptionPolicyStatus.ClusterPolicies
	}
	// A status that the operator has written holds the defaults, and so is never empty.
	written := len(status.Files) > 0
	current := written && d.Configuration.Status.ObservedGeneration == d.Configuration.Generation

	var policies []*policy
	for _, release := range d.releases() {
		fromSpec, fromStatus := defaultPolicy(release.Daemon), &policy{}
		switch {
		case d.Layered && release.Daemon.RebootsLayeredNodes:
			policies = append(policies, everythingReboots)
			continue
		case !release.Daemon.UsesPolicies:
			// Such a release writes a status only under a preview gate, and then matches whole paths.
			fromStatus.set(status, nothingBelow)
		default:
			fromSpec.set(wanted, anyDepth)
			fromStatus.set(status, anyDepth)
		}
		if written {
			policies = append(policies, fromStatus)
		}
		if !current || !release.Daemon.UsesPolicies {
			policies = append(policies, fromSpec)
		}
	}
	return policies
}

// wanted gives the user's entries in the types of the status, which are those of the spec and one more action.
func (d Daemon) wanted() (operatorv1.NodeDisruptionPolicyClusterStatus, error) {
	var configuration struct {
		Spec struct {
			Policy operatorv1.NodeDisruptionPolicyClusterStatus `json:"nodeDisruptionPolicy"`
		} `json:"spec"`
	}
	data := decl.Find(d.Objects, decl.Ref{Kind: decl.KindMachineConfiguration, Name: mco.SingletonName}).JSON
	if d.Configuration != nil {
		data, _ = json.Marshal(d.Configuration) // an API type always encodes
	}
	if data == nil {
		return configuration.Spec.Policy, nil
	}
	err := json.Unmarshal(data, &configuration)
	return configuration.Spec.Policy, err
}

// InspectsRegistries says whether the daemon may read registries.conf to decide on a drain.
// It does unless the user's policy has an entry for that very path.
func (d Daemon) InspectsRegistries() bool {
	return slices.ContainsFunc(d.policies(), func(p *policy) bool { return p.file(RegistriesPath).inspect })
}
