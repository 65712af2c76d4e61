package mco

import (
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The pools that the operator makes itself.
const (
	MasterPool  = "master"
	WorkerPool  = "worker"
	ArbiterPool = "arbiter"
)

// RequiredForUpgradeLabel marks a pool that the operator waits for.
const RequiredForUpgradeLabel = "operator." + OperatorPrefix + "required-for-upgrade"

// IsBuiltIn says whether the cluster cannot do without a pool of this name.
func IsBuiltIn(pool string) bool { return pool == WorkerPool || IsControlPlane(pool) }

// IsControlPlane says whether a pool's nodes are members of etcd.
func IsControlPlane(pool string) bool { return pool == MasterPool || pool == ArbiterPool }

// IsRequiredForUpgrade says whether the operator turns Degraded while the pool is paused and not updated.
func IsRequiredForUpgrade(pool metav1.Object) bool {
	_, labelled := pool.GetLabels()[RequiredForUpgradeLabel]
	return labelled || IsControlPlane(pool.GetName())
}

var renderedName = regexp.MustCompile(`^rendered-(.+)-[0-9a-f]{32}$`)

// PoolOfConfig gives the pool in a rendered MachineConfig's name, or "" for any other name.
func PoolOfConfig(name string) string {
	if match := renderedName.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}

// BaseRole names the role whose base a pool starts from. Custom pools have the worker's.
func (r *Release) BaseRole(pool string) string {
	if pool == MasterPool || (pool == ArbiterPool && r.Base.HasArbiter) {
		return pool
	}
	return WorkerPool
}
