package roller

import (
	"context"

	configv1 "github.com/openshift/api/config/v1"
	operatorv1 "github.com/openshift/api/operator/v1"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/diff"
	"github.com/poolsync/poolsync/rollout"
)

// maxPrices bounds the cache over an agent's life.
const maxPrices = 1024

// prices works out what moves cost from the two rendered MachineConfigs alone, whoever caused them.
type prices struct {
	watch    *kube.Watch
	daemon   daemonKey
	known    map[move]price
	releases map[string]string
}

// daemonKey is all that a price depends on beside the two configs.
type daemonKey struct {
	policy              *operatorv1.MachineConfiguration
	release             string
	doubted, singleNode bool
}

type move struct{ from, to string }

type price struct {
	rollout.Cost
	action diff.Action
}

// unknownPrice is for a config that cannot be read.
var unknownPrice = price{rollout.Cost{Disrupts: true}, diff.Reboot}

// use forgets what was worked out for another daemon.
func (p *prices) use(watch *kube.Watch, doubted bool) {
	daemon := daemonKey{watch.DisruptionPolicy(), watch.Release(), doubted, watch.Topology() == configv1.SingleReplicaTopologyMode}
	if p.known == nil || daemon != p.daemon || len(p.known)+len(p.releases) > maxPrices {
		*p = prices{watch: watch, daemon: daemon, known: map[move]price{}, releases: map[string]string{}}
	}
}

func (p *prices) of(ctx context.Context, from, to string) price {
	if known, has := p.known[move{from, to}]; has {
		return known
	}
	if from == "" || to == "" {
		return unknownPrice
	}
	before, beforeErr := p.watch.Config(ctx, from)
	after, afterErr := p.watch.Config(ctx, to)
	if beforeErr != nil || afterErr != nil {
		return unknownPrice
	}
	found := unknownPrice
	if before != nil && after != nil {
		daemon := diff.Daemon{Doubted: p.daemon.doubted, Configuration: p.daemon.policy, SingleNode: p.daemon.singleNode}
		if p.daemon.release != "" {
			daemon.Release = mco.ReleaseOf(p.daemon.release)
		}
		action := diff.Price(before, after, daemon).Action
		found = price{rollout.Cost{Disrupts: action.Disrupts(), Refused: action == diff.Refused, Upgrades: mco.Upgrades(before, after)}, action}
	}
	p.known[move{from, to}] = found
	return found
}

// releaseOf gives "" for a config that cannot be read.
func (p *prices) releaseOf(ctx context.Context, name string) string {
	if release, has := p.releases[name]; has || name == "" {
		return release
	}
	config, _ := p.watch.Config(ctx, name)
	if config == nil {
		return ""
	}
	p.releases[name] = config.Annotations[mco.ReleaseVersionAnnotation]
	return p.releases[name]
}
