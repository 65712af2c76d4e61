package stock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/render/merge"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

const (
	suffixAnnotation = kube.Prefix + "mc-name-suffix"
	maxSuffix        = 9
	keptConditions   = 3
)

// generatedNames holds what is in the name of each kind's MachineConfigs.
var generatedNames = map[string]string{
	decl.KindKubeletConfig:          "-generated-kubelet",
	decl.KindContainerRuntimeConfig: "-generated-containerruntime",
}

// declaration is what a KubeletConfig and a ContainerRuntimeConfig have in common.
type declaration struct {
	object   *unstructured.Unstructured
	selector *metav1.LabelSelector
	status   mcfgv1.KubeletConfigStatus
}

func (c *controller) declarations(kind string) (all []declaration) {
	for _, object := range c.inputs[kind].List() {
		d := kube.Typed[mcfgv1.KubeletConfig](object)
		all = append(all, declaration{object, d.Spec.MachineConfigPoolSelector, d.Status})
	}
	// Suffixes follow the order of creation.
	slices.SortStableFunc(all, func(a, b declaration) int { return cmp.Compare(kube.Version(a.object), kube.Version(b.object)) })
	return all
}

func observedGeneration(object *unstructured.Unstructured) int64 {
	generation, _, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	return generation
}

// settled says that the last word on this very spec is Success.
func (d declaration) settled() bool {
	conditions := d.status.Conditions
	return d.status.ObservedGeneration == d.object.GetGeneration() &&
		len(conditions) > 0 && conditions[len(conditions)-1].Type == mcfgv1.KubeletConfigSuccess
}

func (d declaration) selects(pool *mcfgv1.MachineConfigPool) bool {
	return kube.Selector(d.selector).Matches(labels.Set(pool.Labels))
}

// stalls also holds for an empty selector, which fails and yet counts for every pool.
func (d declaration) stalls(pool *mcfgv1.MachineConfigPool) bool {
	selector, err := metav1.LabelSelectorAsSelector(d.selector)
	return !d.settled() && err == nil && selector.Matches(labels.Set(pool.Labels))
}

func (c *controller) syncDeclarations(ctx context.Context) error {
	lastGates, ranBefore := c.seen["declarations"]
	gates := c.gates()
	gatesChanged := ranBefore && gates != lastGates && c.release() >= 20
	for kind := range generatedNames {
		for _, d := range c.declarations(kind) {
			var err error
			switch {
			case d.object.GetDeletionTimestamp() != nil:
				err = c.finalize(ctx, d)
			case !d.settled() || gatesChanged:
				err = c.rebuild(ctx, d, func(*mcfgv1.MachineConfig) bool { return true })
			case !ranBefore:
				// A new process makes what is missing, and what another build made.
				err = c.rebuild(ctx, d, func(live *mcfgv1.MachineConfig) bool { return live == nil || live.Annotations[builtBy] != c.commit() })
			}
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("%s %s: %w", kind, d.object.GetName(), err)
			}
		}
	}
	c.seen["declarations"] = gates
	return nil
}

func (c *controller) rebuild(ctx context.Context, d declaration, stale func(live *mcfgv1.MachineConfig) bool) error {
	next := d.object.DeepCopy()
	configs, refusal := c.configsOf(d, next)
	if refusal != nil {
		failure := mcfgv1.KubeletConfigCondition{Type: mcfgv1.KubeletConfigFailure, Status: corev1.ConditionTrue, Message: "Error: " + refusal.Error()}
		if c.release() <= 21 {
			failure.Status = corev1.ConditionFalse
		}
		return c.conclude(ctx, d, failure)
	}

	finalizers := next.GetFinalizers()
	if next.GetKind() == decl.KindKubeletConfig {
		finalizers = slices.DeleteFunc(finalizers, func(name string) bool { return !d.generates(name) })
	}
	for _, config := range configs {
		if !slices.Contains(finalizers, config.Name) {
			finalizers = append(finalizers, config.Name)
		}
	}
	next.SetFinalizers(finalizers)
	next, err := c.clientOf(d).Update(ctx, next, metav1.UpdateOptions{})
	if err != nil {
		return err
	}
	d.object = next

	configs = slices.DeleteFunc(configs, func(config *mcfgv1.MachineConfig) bool { return !stale(c.configs.Get(config.Name)) })
	if err := c.writeConfigs(ctx, configs, ownedBy(next, next.GetKind())); err != nil {
		return err
	}
	return c.conclude(ctx, d, mcfgv1.KubeletConfigCondition{Type: mcfgv1.KubeletConfigSuccess, Status: corev1.ConditionTrue, Message: "Success"})
}

func (d declaration) generates(name string) bool {
	return strings.HasPrefix(name, "99-") && strings.Contains(name, generatedNames[d.object.GetKind()])
}

// configsOf generates a declaration's MachineConfigs, and gives next its suffix.
func (c *controller) configsOf(d declaration, next *unstructured.Unstructured) ([]*mcfgv1.MachineConfig, error) {
	if message := c.knobs.refusal(next.GetKind(), next.GetName(), next.Object["spec"]); message != "" {
		return nil, errors.New(message)
	}
	if _, chosen := next.GetAnnotations()[suffixAnnotation]; !chosen {
		suffix, err := c.chooseSuffix(d)
		if err != nil {
			return nil, err
		}
		// The real one erases the other annotations, too.
		next.SetAnnotations(map[string]string{suffixAnnotation: suffix})
	}
	inputs := append(c.objects(decl.KindNode, decl.KindAPIServer), next)
	return c.freshConfigs(inputs, func(in *merge.Input) bool { return d.generates(in.Config.Name) })
}

func (c *controller) chooseSuffix(d declaration) (string, error) {
	pools := c.pools.List()
	first := slices.IndexFunc(pools, d.selects)
	if first < 0 {
		return "", errors.New("could not find any MachineConfigPool that it selects")
	}
	next := 0
	for _, other := range c.declarations(d.object.GetKind()) {
		if suffix, chosen := other.object.GetAnnotations()[suffixAnnotation]; chosen && other.selects(pools[first]) {
			taken, _ := strconv.Atoi(suffix) // None counts as 0.
			next = max(next, taken+1)
		}
	}
	if next > maxSuffix {
		return "", fmt.Errorf("pool %s has used up the name suffixes of this kind", pools[first].Name)
	}
	return strings.TrimPrefix(strconv.Itoa(next), "0"), nil
}

// conclude adds to the history of conditions, unless it would only repeat the last.
func (c *controller) conclude(ctx context.Context, d declaration, outcome mcfgv1.KubeletConfigCondition) error {
	history := d.status.Conditions
	if last := len(history) - 1; last < 0 || history[last].Message != outcome.Message {
		outcome.LastTransitionTime = metav1.Now()
		history = append(history[max(0, len(history)+1-keptConditions):], outcome)
		if c.release() >= 23 && d.object.GetKind() == decl.KindKubeletConfig {
			history = withAccepted(history)
		}
	} else if d.status.ObservedGeneration == d.object.GetGeneration() {
		return nil
	}
	status, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&mcfgv1.KubeletConfigStatus{ObservedGeneration: d.object.GetGeneration(), Conditions: history})
	if err != nil {
		return err
	}
	next := d.object.DeepCopy()
	next.Object["status"] = status
	if next, err = c.clientOf(d).UpdateStatus(ctx, next, metav1.UpdateOptions{}); err != nil {
		return err
	}
	return c.inputs[next.GetKind()].Await(ctx, next)
}

// withAccepted repeats the last outcome as the condition Accepted, just before it.
func withAccepted(history []mcfgv1.KubeletConfigCondition) []mcfgv1.KubeletConfigCondition {
	accepted := history[len(history)-1]
	accepted.Status = corev1.ConditionFalse
	if accepted.Type == mcfgv1.KubeletConfigSuccess {
		accepted.Status = corev1.ConditionTrue
	}
	accepted.Type = "Accepted"
	history = slices.DeleteFunc(slices.Clone(history), func(c mcfgv1.KubeletConfigCondition) bool { return c.Type == accepted.Type })
	return slices.Insert(history, len(history)-1, accepted)
}

func (c *controller) finalize(ctx context.Context, d declaration) error {
	var kept []string
	for _, name := range d.object.GetFinalizers() {
		if d.generates(name) {
			if err := c.MachineConfigs.Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		} else if d.object.GetKind() != decl.KindKubeletConfig {
			kept = append(kept, name)
		}
	}
	next := d.object.DeepCopy()
	next.SetFinalizers(kept)
	_, err := c.clientOf(d).Update(ctx, next, metav1.UpdateOptions{})
	return err
}

func (c *controller) clientOf(d declaration) dynamic.ResourceInterface {
	kind, _ := decl.KindNamed(d.object.GetKind())
	return c.Dynamic.Resource(kind.Resource)
}
