package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

// Apply applies YAML documents on the server side as a field manager, taking
// over any field that another holds. A document's status is applied too.
func (c *Clients) Apply(ctx context.Context, manager, manifests string) error {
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
		if err := c.apply(ctx, manager, object); err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

func (c *Clients) apply(ctx context.Context, manager string, object *unstructured.Unstructured) error {
	client, err := c.resourceOf(object)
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

func (c *Clients) resourceOf(object *unstructured.Unstructured) (dynamic.ResourceInterface, error) {
	served, err := c.Kube.Discovery().ServerResourcesForGroupVersion(object.GetAPIVersion())
	if err != nil {
		return nil, err
	}
	for _, resource := range served.APIResources {
		if resource.Kind != object.GetKind() || strings.Contains(resource.Name, "/") {
			continue
		}
		client := c.Dynamic.Resource(object.GroupVersionKind().GroupVersion().WithResource(resource.Name))
		if resource.Namespaced {
			return client.Namespace(object.GetNamespace()), nil
		}
		return client, nil
	}
	return nil, errors.New("the API server has no such kind")
}
