package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/poolsync/poolsync/test/sandbox/internal/apiserver"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
	"github.com/poolsync/poolsync/test/sandbox/kubeconfig"
)

const admin = "admin"

// ApplyBeforePolicies is Apply for pools that are older than the operator's
// admission policy, and break it. Nobody can then edit or pause them.
func (s *Sandbox) ApplyBeforePolicies(ctx context.Context, manager, manifests string) error {
	config := rest.CopyConfig(s.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: apiserver.BeforeThePolicies, Groups: []string{"system:masters"}}
	clients, err := kube.NewClients(config, manager)
	if err != nil {
		return err
	}
	return clients.Apply(ctx, manager, manifests)
}

// AwaitAdmission waits, for up to a second, until each ValidatingAdmissionPolicy
// and binding that was created, changed or deleted is in force as it now stands.
func (s *Sandbox) AwaitAdmission(ctx context.Context) error { return s.server.AwaitAdmission(ctx) }

func (s *Sandbox) ensureNamespace(ctx context.Context, name string) error {
	_, err := s.Kube.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// ConfigFor logs in as a service account that exists, with its rights alone.
func (s *Sandbox) ConfigFor(ctx context.Context, namespace, serviceAccount string) (*rest.Config, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	granted, err := s.Kube.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, serviceAccount, request, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("logging in as %s/%s: %w", namespace, serviceAccount, err)
	}
	config := rest.CopyConfig(s.Config)
	config.BearerToken = granted.Status.Token
	return config, nil
}

// KubeconfigFor saves ConfigFor as a kubeconfig, and gives its path.
func (s *Sandbox) KubeconfigFor(ctx context.Context, namespace, serviceAccount string) (string, error) {
	config, err := s.ConfigFor(ctx, namespace, serviceAccount)
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(s.dir, "kubeconfig-")
	if err != nil {
		return "", err
	}
	return file.Name(), errors.Join(file.Close(), kubeconfig.Write(file.Name(), config))
}
