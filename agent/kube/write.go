package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/fields"
)

// Write is one request that changes one object.
type Write struct {
	Ref     decl.Ref
	Manager string
	Body    fields.Tree
	// Merge sends Body as a merge patch, which can remove what others own.
	// Otherwise it is applied, taking over the fields that it sets.
	Merge bool
	// Status aims the write at the status.
	Status bool
	// IfVersion makes the write fail unless the object still has this version.
	IfVersion string
	DryRun    bool
}

// Write sends the request and gives the object as it then stands.
func (c *Client) Write(ctx context.Context, write Write) (*cluster.Live, error) {
	data, err := c.patch(ctx, write)
	if err != nil {
		return nil, err
	}
	return cluster.ParseLive(write.Ref.Kind, data)
}

func (c *Client) patch(ctx context.Context, write Write) ([]byte, error) {
	body := maps.Clone(write.Body)
	if !write.Merge {
		body["apiVersion"] = c.resourceOf(write.Ref.Kind).GroupVersion().String()
	}
	if write.IfVersion != "" {
		fields.Set(body, write.IfVersion, "metadata", "resourceVersion")
		defer fields.Remove(body, "metadata", "resourceVersion")
	}
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request := c.raw.Patch(types.ApplyPatchType).Param("force", "true")
	if write.Merge {
		request = c.raw.Patch(types.MergePatchType)
	}
	request = c.at(request, write.Ref).Param("fieldManager", write.Manager).Body(data)
	if write.Status {
		request = request.SubResource("status")
	}
	if write.DryRun {
		request = request.Param("dryRun", metav1.DryRunAll)
	}
	return send(ctx, request)
}

// Delete removes the very object that was read, and none that took its name since.
func (c *Client) Delete(ctx context.Context, live *cluster.Live) error {
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &live.Meta.UID, ResourceVersion: &live.Meta.ResourceVersion}}
	if live.Kind != decl.KindMachineConfig {
		// Controllers write these kinds' status at any time.
		options.Preconditions.ResourceVersion = nil
	}
	err := c.dynamic.Resource(c.resourceOf(live.Kind)).Namespace(live.Namespace).Delete(ctx, live.Name, options)
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting %s: %w", live.Ref, err)
	}
	return nil
}
