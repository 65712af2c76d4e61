package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/poolsync/poolsync/render"
)

const (
	pullSecretNamespace = "openshift-config"
	pullSecretName      = "pull-secret"

	// GeneratedByAnnotation marks a MachineConfig that a controller made.
	GeneratedByAnnotation = "machineconfiguration.openshift.io/generated-by-controller-version"
)

var (
	poolResource   = mustKind(render.KindPool).Resource
	configResource = mustKind(render.KindMachineConfig).Resource
)

func mustKind(name string) render.Kind {
	kind, known := render.KindNamed(name)
	if !known {
		panic("no kind is named " + name)
	}
	return kind
}

// ConfigRef names a MachineConfig.
func ConfigRef(name string) render.Ref { return render.Ref{Kind: render.KindMachineConfig, Name: name} }

// PoolRef names a pool.
func PoolRef(name string) render.Ref { return render.Ref{Kind: render.KindPool, Name: name} }

// Live is an object as the cluster has it. It is never changed once read.
type Live struct {
	render.Ref
	Meta metav1.ObjectMeta
	// JSON is the whole object. For a rendered MachineConfig, which is large,
	// an inventory leaves it nil: ask Client.Get.
	JSON []byte
}

func parseLive(kind string, data []byte) (*Live, error) {
	var header struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, err
	}
	meta := header.Metadata
	return &Live{render.Ref{Kind: kind, Namespace: meta.Namespace, Name: meta.Name}, meta, data}, nil
}

// Rendered says whether this is a pool's merged MachineConfig.
func (l *Live) Rendered() bool {
	if l.Kind != render.KindMachineConfig || !strings.HasPrefix(l.Name, "rendered-") {
		return false
	}
	owner := metav1.GetControllerOf(&l.Meta)
	return l.Meta.Annotations[GeneratedByAnnotation] != "" || owner != nil && owner.Kind == render.KindPool
}

// Generated says whether this is a MachineConfig that a controller made for pools to select.
func (l *Live) Generated() bool {
	return l.Kind == render.KindMachineConfig && l.Meta.Annotations[GeneratedByAnnotation] != "" && !l.Rendered()
}

// Source gives the value of our source label, or "" if no poolsync manages the object.
func (l *Live) Source() string {
	if l.Meta.Labels[ManagedByLabel] != ManagedByValue {
		return ""
	}
	return l.Meta.Labels[SourceLabel]
}

// Leaving says that the object is deleted, and only waits for its finalizers.
func (l *Live) Leaving() bool { return l.Meta.DeletionTimestamp != nil }

// stamp changes whenever the object changes in a way that a sync cares about.
func stamp(kind string, meta *metav1.ObjectMeta) string {
	version := fmt.Sprint(meta.Generation)
	if kind == render.KindFeatureGate {
		// The gates are in the status.
		version = meta.ResourceVersion
	}
	sum := sha256.Sum256(fmt.Append(nil, meta.UID, version, meta.Labels, meta.Annotations, meta.Finalizers, meta.DeletionTimestamp))
	return string(sum[:12])
}

// Inventory is every object of the kinds that a render reads.
type Inventory struct {
	objects map[render.Ref]*Live
	// PullSecret is nil if the cluster has none.
	PullSecret []byte
}

// Get gives an object, or nil.
func (i *Inventory) Get(ref render.Ref) *Live { return i.objects[ref] }

// Put takes in the answer to a write.
func (i *Inventory) Put(live *Live) { i.objects[live.Ref] = live }

// All gives the objects, sorted.
func (i *Inventory) All() []*Live {
	return slices.SortedFunc(maps.Values(i.objects), func(a, b *Live) int { return CompareRefs(a.Ref, b.Ref) })
}

// OfKind gives the objects of one kind, sorted.
func (i *Inventory) OfKind(kind string) []*Live {
	return slices.DeleteFunc(i.All(), func(live *Live) bool { return live.Kind != kind })
}

// Stamp differs between two inventories that a sync could tell apart.
func (i *Inventory) Stamp() string {
	sum := sha256.New()
	for _, live := range i.All() {
		sum.Write([]byte(stamp(live.Kind, &live.Meta)))
	}
	sum.Write(i.PullSecret)
	return string(sum.Sum(nil))
}

// CompareRefs orders objects by kind, namespace and name.
func CompareRefs(a, b render.Ref) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// Inventory reads the cluster itself, never a cache that may trail our writes.
func (c *Client) Inventory(ctx context.Context) (*Inventory, error) {
	inventory := &Inventory{objects: map[render.Ref]*Live{}}
	var mutex sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for _, kind := range render.Kinds() {
		group.Go(func() error {
			list := c.list
			if kind.Name == render.KindMachineConfig {
				list = c.listConfigs
			}
			objects, err := list(ctx, kind)
			// An older cluster lacks some kinds, and so has none of them.
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("listing %s: %w", kind.Resource.GroupResource(), err)
			}
			mutex.Lock()
			defer mutex.Unlock()
			for _, live := range objects {
				inventory.Put(live)
			}
			return nil
		})
	}
	group.Go(func() error {
		secret, err := c.core.Secrets(pullSecretNamespace).Get(ctx, pullSecretName, metav1.GetOptions{})
		if err == nil {
			inventory.PullSecret = secret.Data[corev1.DockerConfigJsonKey]
		} else if !apierrors.IsNotFound(err) {
			return fmt.Errorf("reading the pull secret: %w", err)
		}
		return nil
	})
	return inventory, group.Wait()
}

// at points a request at a kind, and at one object if ref has a name.
func at(request *rest.Request, ref render.Ref) *rest.Request {
	resource := mustKind(ref.Kind).Resource
	request = request.AbsPath("apis", resource.Group, resource.Version).NamespaceIfScoped(ref.Namespace, ref.Namespace != "").Resource(resource.Resource)
	if ref.Name != "" {
		request = request.Name(ref.Name)
	}
	return request
}

// send gives the body of the answer, or the server's own error.
func send(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

func (c *Client) list(ctx context.Context, kind render.Kind) ([]*Live, error) {
	var objects []*Live
	for next := ""; ; {
		data, err := send(ctx, at(c.raw.Get(), render.Ref{Kind: kind.Name}).Param("limit", "100").Param("continue", next))
		if err != nil {
			return nil, err
		}
		var page struct {
			Metadata metav1.ListMeta   `json:"metadata"`
			Items    []json.RawMessage `json:"items"`
		}
		if err := json.Unmarshal(data, &page); err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			live, err := parseLive(kind.Name, item)
			if err != nil {
				return nil, err
			}
			if live.Rendered() {
				live.JSON = nil
			}
			objects = append(objects, live)
		}
		if next = page.Metadata.Continue; next == "" {
			return objects, nil
		}
	}
}

// Get reads one object whole. It gives nil if there is none.
func (c *Client) Get(ctx context.Context, ref render.Ref) (*Live, error) {
	data, err := send(ctx, at(c.raw.Get(), ref))
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	return parseLive(ref.Kind, data)
}

// Config reads one MachineConfig. It gives nil if there is none.
func (c *Client) Config(ctx context.Context, name string) (*mcfgv1.MachineConfig, error) {
	live, err := c.Get(ctx, ConfigRef(name))
	if live == nil {
		return nil, err
	}
	config := &mcfgv1.MachineConfig{}
	return config, json.Unmarshal(live.JSON, config)
}
