package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/poolsync/poolsync/test/sandbox/kubeconfig"
)

const admin = "admin"

// Apply applies YAML documents on the server side as a field manager, taking
// over any field that another holds. A document's status is applied too.
func (s *Sandbox) Apply(ctx context.Context, manager, manifests string) error {
	documents := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096)
	for {
		object := &unstructured.Unstructured{}
		if err := documents.Decode(&object.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading manifests: %w", err)
		}
		if len(object.Object) == 0 {
			continue
		}
		if err := s.apply(ctx, manager, object); err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

func (s *Sandbox) apply(ctx context.Context, manager string, object *unstructured.Unstructured) error {
	client, err := s.resourceOf(object)
	if err != nil {
		return err
	}
	options := metav1.ApplyOptions{FieldManager: manager, Force: true}
	status, _ := object.Object["status"].(map[string]any)
	delete(object.Object, "status")
	if _, err = client.Apply(ctx, object.GetName(), object, options); err == nil && len(status) > 0 {
		object.Object["status"] = status
		_, err = client.ApplyStatus(ctx, object.GetName(), object, options)
	}
	return err
}

func (s *Sandbox) resourceOf(object *unstructured.Unstructured) (dynamic.ResourceInterface, error) {
	served, err := s.Kube.Discovery().ServerResourcesForGroupVersion(object.GetAPIVersion())
	if err != nil {
		return nil, err
	}
	for _, resource := range served.APIResources {
		if resource.Kind != object.GetKind() || strings.Contains(resource.Name, "/") {
			continue
		}
		client := s.Dynamic.Resource(object.GroupVersionKind().GroupVersion().WithResource(resource.Name))
		if resource.Namespaced {
			return client.Namespace(object.GetNamespace()), nil
		}
		return client, nil
	}
	return nil, errors.New("the API server has no such kind")
}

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
