package decl

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	kjson "sigs.k8s.io/json"
)

// serverFields are the parts of metadata that belong to one life of an object
// on one cluster.
var serverFields = []string{
	"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "finalizers",
	"generateName", "generation", "managedFields", "resourceVersion", "selfLink", "uid",
}

// NewObject reads a live or stored object. Equal objects give equal JSON: keys are
// sorted, and what a server or poolsync added is gone. Owner references stay.
func NewObject(data []byte) (*Object, error) {
	var fields map[string]any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &fields); err != nil {
		return nil, fmt.Errorf("reading an object: %w", err)
	}
	return ObjectFromFields(fields)
}

// ObjectFromFields is NewObject for decoded JSON, which it leaves unchanged.
func ObjectFromFields(fields map[string]any) (*Object, error) {
	kindName, _ := fields["kind"].(string)
	kind, ok := KindNamed(kindName)
	if !ok || !kind.HasAPIVersion(fmt.Sprint(fields["apiVersion"])) {
		return nil, fmt.Errorf("poolsync does not read kind %q of %q", kindName, fmt.Sprint(fields["apiVersion"]))
	}
	metadata, _ := fields["metadata"].(map[string]any)
	name, _ := metadata["name"].(string)
	if name == "" {
		return nil, errors.New("metadata.name is missing, or is not a string")
	}

	o := &Object{Ref: Ref{Kind: kind.Name, Name: name}}
	metadata = maps.Clone(metadata)
	for _, field := range serverFields {
		delete(metadata, field)
	}
	if kind.Namespaced {
		o.Namespace, _ = metadata["namespace"].(string)
	} else {
		delete(metadata, "namespace")
	}
	o.Labels = cleanMap(metadata, "labels", isOwnershipLabel)
	o.Annotations = cleanMap(metadata, "annotations", isToolAnnotation)

	fields = maps.Clone(fields)
	fields["metadata"] = metadata
	if !kind.KeepsStatus {
		delete(fields, "status")
	}
	fields = withoutNulls(fields).(map[string]any)
	if spec, ok := fields["spec"].(map[string]any); ok && kind.Name == KindPool {
		delete(spec, "configuration")
		if spec["paused"] == false {
			delete(spec, "paused")
			o.Unpauses = true
		}
	}

	var err error
	o.JSON, err = json.Marshal(fields)
	return o, err
}

func isOwnershipLabel(key string, value any) bool {
	managedByUs := key == "app.kubernetes.io/managed-by" && value == "poolsync"
	return key == "poolsync.io/source" || managedByUs
}

func isToolAnnotation(key string, _ any) bool {
	return key == "kubectl.kubernetes.io/last-applied-configuration" ||
		strings.HasPrefix(key, "config.kubernetes.io/") || strings.HasPrefix(key, "internal.config.kubernetes.io/")
}

// cleanMap replaces the labels or annotations by those that are not dropped,
// and returns the strings among them. Other values stay, for the checks to find.
func cleanMap(metadata map[string]any, field string, drop func(string, any) bool) map[string]string {
	given, ok := metadata[field].(map[string]any)
	if !ok {
		return nil
	}
	kept, text := map[string]any{}, map[string]string{}
	for key, value := range given {
		if drop(key, value) {
			continue
		}
		if value == nil {
			value = "" // as the API server reads metadata
		}
		kept[key] = value
		if s, ok := value.(string); ok {
			text[key] = s
		}
	}
	if len(kept) == 0 {
		delete(metadata, field)
		return nil
	}
	metadata[field] = kept
	return text
}

// withoutNulls copies a value less the null fields that an API server prunes.
func withoutNulls(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := make(map[string]any, len(value))
		// A ControllerConfig has fields that are both required and nullable.
		nullable := value["kind"] == KindControllerConfig
		for key, field := range value {
			switch {
			case field == nil:
			case nullable || key == "config" || key == "kubeletConfig": // stored as given
				kept[key] = field
			default:
				kept[key] = withoutNulls(field)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = withoutNulls(item)
		}
		return kept
	}
	return value
}
