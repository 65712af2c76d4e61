package install

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/rollout"
	"github.com/poolsync/poolsync/rollout/policy"
)

// pausingOperators pause and unpause pools for work of their own, and retry for ever if that is
// refused. The agent takes its hold again at once.
var pausingOperators = []string{
	"openshift-sriov-network-operator:sriov-network-operator",
	"openshift-compliance:compliance-operator",
}

const serviceAccountPrefix = "system:serviceaccount:"

// admission gives the policy that keeps a held pool from being unpaused in passing, and a person
// from believing that they have stopped one.
func (o Options) admission() []any {
	if o.Mode == state.Direct || o.Mode == state.Observe {
		return nil
	}
	var admitted []string
	for _, account := range slices.Concat(pausingOperators, o.MayUnpause) {
		admitted = append(admitted, strconv.Quote(serviceAccountPrefix+account))
	}
	mark := func(object string) string {
		return fmt.Sprintf("%s.metadata.?annotations[?'%s'].orValue('')", object, policy.HoldKey)
	}
	const freeing = "['" + string(rollout.MarkOpen) + "', '" + string(rollout.MarkReleased) + "']"
	// A message is a CEL expression, to name the pool.
	const commands = ` To stop it: kubectl annotate mcp ' + object.metadata.name + ' ` + policy.PausedKey + `=true.` +
		` To free it until its present target is done: kubectl patch mcp ' + object.metadata.name + ' --type=merge -p` +
		` \'{"metadata":{"annotations":{"` + policy.HoldKey + `":"released"}},"spec":{"paused":false}}\'.`

	typed := func(kind string) metav1.TypeMeta { return typeMeta(admissionv1.SchemeGroupVersion, kind) }
	return []any{
		&admissionv1.ValidatingAdmissionPolicy{
			TypeMeta: typed("ValidatingAdmissionPolicy"), ObjectMeta: objectMeta("", cluster.AdmissionPolicy(o.Namespace)),
			Spec: admissionv1.ValidatingAdmissionPolicySpec{
				// A fault in the policy must not keep the operator from its pools.
				FailurePolicy: new(admissionv1.Ignore),
				MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
					RuleWithOperations: admissionv1.RuleWithOperations{
						Operations: []admissionv1.OperationType{admissionv1.Update},
						Rule:       admissionv1.Rule{APIGroups: []string{machineConfigGroup}, APIVersions: []string{"*"}, Resources: []string{"machineconfigpools"}},
					},
				}}},
				MatchConditions: []admissionv1.MatchCondition{
					{Name: "held", Expression: "oldObject.spec.?paused.orValue(false) && !(" + mark("oldObject") + " in [''] + " + freeing + ")"},
					// GitOps tools work out their differences with dry runs.
					{Name: "for-real", Expression: "!request.dryRun"},
				},
				Variables: []admissionv1.Variable{
					{Name: "mark", Expression: mark("object")},
					{Name: "keepsHold", Expression: "object.spec.?paused.orValue(false) && variables.mark != ''"},
					{Name: "byPerson", Expression: "!request.userInfo.username.startsWith('" + serviceAccountPrefix + "')"},
					{Name: "byPoolsync", Expression: "request.?options.?fieldManager.orValue('').startsWith('" + cluster.Manager + "')"},
				},
				Validations: []admissionv1.Validation{{
					Expression: "variables.keepsHold || variables.mark in " + freeing + " || request.userInfo.username in [" + strings.Join(admitted, ", ") + "]",
					MessageExpression: "'poolsync holds this pool, so that its nodes start only as its policy allows." + commands +
						" To end a pause of your own: poolsync resume ' + object.metadata.name",
				}, {
					Expression:        "object != oldObject || !variables.byPerson || variables.byPoolsync",
					MessageExpression: "'this changes nothing: poolsync has the pool paused already, and will unpause it when its policy allows." + commands + "'",
				}},
			},
		},
		&admissionv1.ValidatingAdmissionPolicyBinding{
			TypeMeta: typed("ValidatingAdmissionPolicyBinding"), ObjectMeta: objectMeta("", cluster.AdmissionPolicy(o.Namespace)),
			Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: cluster.AdmissionPolicy(o.Namespace), ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
		},
	}
}
