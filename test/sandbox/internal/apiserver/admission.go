package apiserver

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// BeforeThePolicies is the user whose pools the operator's admission policy does not see.
const BeforeThePolicies = "sandbox:before-the-policies"

//go:embed admission.yaml
var operatorsPolicies string

// probePolicy refuses one namespace, which has its own name.
const probePolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [namespaces], resourceNames: [%[1]s], operations: [CREATE]}]
  validations: [{expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`

func (s *Server) installPolicies(ctx context.Context) error {
	clients, err := kube.NewClients(s.Config, "machine-config-operator")
	if err != nil {
		return err
	}
	if err := clients.Apply(ctx, "machine-config-operator", operatorsPolicies); err != nil {
		return err
	}
	return s.AwaitAdmission(ctx)
}

// AwaitAdmission waits until the server acts on every admission policy and
// binding as it is stored now. The server takes them up in order, once a second,
// and does not say when. So this adds a policy of its own, and waits for that.
func (s *Server) AwaitAdmission(ctx context.Context) error {
	clients, err := kube.NewClients(s.Config, "sandbox")
	if err != nil {
		return err
	}
	name := "probe-" + strings.ToLower(rand.Text())
	if err := clients.Apply(ctx, "sandbox", fmt.Sprintf(probePolicy, name)); err != nil {
		return err
	}
	err = wait.PollUntilContextCancel(ctx, 25*time.Millisecond, false, func(ctx context.Context) (bool, error) {
		probe := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		_, err := clients.Kube.CoreV1().Namespaces().Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy '"+name), nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the admission policies: %w", err)
	}
	admission := clients.Kube.AdmissionregistrationV1()
	return errors.Join(
		admission.ValidatingAdmissionPolicyBindings().Delete(ctx, name, metav1.DeleteOptions{}),
		admission.ValidatingAdmissionPolicies().Delete(ctx, name, metav1.DeleteOptions{}),
	)
}
