package check

import (
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/merge"
)

// The operator installs two ValidatingAdmissionPolicies, and each has its check here.
func init() {
	onPool(checkPoolAdmission)
	onCluster(checkBootImageAdmission)
}

// checkPoolAdmission judges the pool as it will stand, since the policy sees every update whole.
func checkPoolAdmission(c *cluster, pool *render.PoolRender) {
	declared, selector := c.isDeclared[decl.PoolRef(pool.Object.Name)], pool.Object.Spec.MachineConfigSelector
	// The render refuses a selector that is missing or empty.
	if declared == nil || selector == nil || selector.Size() == 0 || isAdmitted(selector) {
		return
	}
	// An input that describes a whole cluster shows its built-in pools as they stand, so no policy is in their way.
	if c.facts.Source == decl.FromInput && isBuiltIn(pool) {
		return
	}
	// A pool with no base has a finding that says more, and the same mend.
	if !selectsRole(pool, mco.WorkerPool) && !selectsRole(pool, mco.MasterPool) && !hasOwnBase(pool) {
		return
	}
	c.report(decl.CodeAdmission, declared, specField.with("machineConfigSelector"),
		"spec.machineConfigSelector takes in neither a built-in role by matchLabels nor the role worker by an expression, "+
			"so the operator's admission policy denies every write to the pool, a pause included",
		"select "+mco.RoleLabel+" In [worker, "+pool.Object.Name+"]")
}

func hasOwnBase(pool *render.PoolRender) bool {
	return slices.ContainsFunc(pool.Inputs, func(input *merge.Input) bool { return input.Class == merge.BaseInput })
}

func isAdmitted(selector *metav1.LabelSelector) bool {
	inheritsWorker := func(term metav1.LabelSelectorRequirement) bool {
		namesWorker := slices.Contains(term.Values, mco.WorkerPool)
		takesWorker := term.Operator == metav1.LabelSelectorOpIn && namesWorker
		leavesWorkerIn := term.Operator == metav1.LabelSelectorOpNotIn && !namesWorker
		return term.Key == mco.RoleLabel && (takesWorker || leavesWorkerIn)
	}
	return mco.IsBuiltIn(selector.MatchLabels[mco.RoleLabel]) || slices.ContainsFunc(selector.MatchExpressions, inheritsWorker)
}

var bootImagePlatforms = []configv1.PlatformType{
	configv1.AWSPlatformType, configv1.AzurePlatformType, configv1.GCPPlatformType, configv1.VSpherePlatformType,
}

func checkBootImageAdmission(c *cluster) {
	at := specField.with("managedBootImages")
	for _, o := range c.declaredOfKind(decl.KindMachineConfiguration) {
		platform := c.platform()
		if document.Get[any](*decoded[any](o), at...) != nil && platform != "" && !slices.Contains(bootImagePlatforms, platform) {
			c.report(decl.CodeAdmission, o, at, "spec.managedBootImages is set on the platform "+string(platform)+
				", and the operator's admission policy allows it only on AWS, Azure, GCP and vSphere", "remove it for this cluster")
		}
	}
}

// platform gives "" if it is not known.
func (c *cluster) platform() configv1.PlatformType {
	controllers := c.allOfKind(decl.KindControllerConfig)
	if c.facts.Source == decl.FromDefaults || len(controllers) == 0 {
		return ""
	}
	infra := decoded[mcfgv1.ControllerConfig](controllers[0]).Spec.Infra
	if infra == nil || infra.Status.PlatformStatus == nil {
		return ""
	}
	return infra.Status.PlatformStatus.Type
}
