// Package controlplane tells the pools that may not stay paused with a change
// pending, because the stock operator degrades. A sync and a plan must agree on them.
package controlplane

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Includes says whether a pool is one of them.
func Includes(pool metav1.Object) bool {
	_, required := pool.GetLabels()["operator.machineconfiguration.openshift.io/required-for-upgrade"]
	return required || pool.GetName() == "master" || pool.GetName() == "arbiter"
}
