package stock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"github.com/vincent-petithory/dataurl"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// merging is the outcome of rendering a pool, kept until its inputs change.
type merging struct {
	inputs   string
	rendered *mcfgv1.MachineConfig
	source   []corev1.ObjectReference
	err      error
}

// renderPool is the render controller. It takes no notice of a pause.
func (c *controller) renderPool(ctx context.Context, name string) error {
	pool := c.pools.Get(name)
	if pool == nil {
		return nil
	}
	if version := c.awaitedRelease(); version != "" {
		return c.reportRender(ctx, name, fmt.Errorf("%s %s", kube.AwaitsRelease, version))
	}
	if c.stalled(pool) {
		return nil
	}
	m := c.merge(pool)
	if m.err != nil {
		return c.reportRender(ctx, name, m.err)
	}
	if err := c.writeConfig(ctx, m.rendered, ownedBy(pool, decl.KindPool)); err != nil {
		return err
	}
	// Also if that changes nothing, as the real one does: admission policies must let it pass.
	pool = pool.DeepCopy()
	pool.Spec.Configuration = mcfgv1.MachineConfigPoolStatusConfiguration{ObjectReference: corev1.ObjectReference{Name: m.rendered.Name}, Source: m.source}
	written, err := c.Pools.Update(ctx, pool, metav1.UpdateOptions{})
	if kube.IsRefusal(err) {
		return c.reportRender(ctx, name, err)
	}
	if err != nil {
		return err
	}
	if err := c.pools.Await(ctx, written); err != nil {
		return err
	}
	return c.reportRender(ctx, name, nil)
}

func (c *controller) reportRender(ctx context.Context, pool string, failure error) error {
	return c.editStatus(ctx, pool, func(status *mcfgv1.MachineConfigPoolStatus) {
		setCondition(status, mcfgv1.MachineConfigPoolRenderDegraded, failure != nil, "", fmt.Sprintf("Failed to render configuration for pool %s: %v", pool, failure))
		sumUpDegraded(status)
	})
}

// awaitedRelease gives the version of a controller that is newer than the ControllerConfig, or "".
func (c *controller) awaitedRelease() string {
	own, config := c.knobs.version.Load(), c.inputs[decl.KindControllerConfig].Get(Name)
	if own == nil || config == nil || config.GetAnnotations()[kube.ReleaseVersion] == *own {
		return ""
	}
	return *own
}

// stalled says that the pool waits, and shows no error, for another controller.
func (c *controller) stalled(pool *mcfgv1.MachineConfigPool) bool {
	if config := c.inputs[decl.KindControllerConfig].Get(Name); config == nil || observedGeneration(config) != config.GetGeneration() {
		return true
	}
	for kind := range generatedNames {
		if slices.ContainsFunc(c.declarations(kind), func(d declaration) bool { return d.stalls(pool) }) {
			return true
		}
	}
	return false
}

func (c *controller) merge(pool *mcfgv1.MachineConfigPool) *merging {
	selector := kube.Selector(pool.Spec.MachineConfigSelector)
	selected := slices.DeleteFunc(c.configs.List(), func(config *mcfgv1.MachineConfig) bool { return !selector.Matches(labels.Set(config.Labels)) })
	inputs := []string{c.generations(decl.KindControllerConfig), c.streamInputs(pool)}
	for _, config := range selected {
		inputs = append(inputs, fmt.Sprint(config.UID, config.Generation, config.Labels[roleLabel], c.knobs.refusal(decl.KindMachineConfig, config.Name, config.Spec)))
	}
	m := &merging{inputs: strings.Join(inputs, "\n")}
	if last, ok := c.merges.Load(pool.UID); ok && last.(*merging).inputs == m.inputs {
		return last.(*merging)
	}
	defer c.merges.Store(pool.UID, m)
	if len(selected) == 0 {
		m.err = errors.New("no MachineConfigs found matching selector")
		return m
	}

	merged, err := c.mergeExactly(pool, append(selected, c.skewOf(pool)...))
	if err != nil {
		m.err = err
		return m
	}
	m.rendered = merged.Rendered
	for _, source := range merged.Object.Spec.Configuration.Source {
		source.Name = strings.TrimPrefix(source.Name, mergeMark)
		if source.Name != skewName {
			m.source = append(m.source, source)
		}
	}
	return m
}

const skewName = "zz-skew"

func (c *controller) skewOf(pool *mcfgv1.MachineConfigPool) []*mcfgv1.MachineConfig {
	setting, ok := c.knobs.skews.Load(pool.Name)
	if !ok {
		return nil
	}
	file := igntypes.File{Node: igntypes.Node{Path: setting.(skew).path}}
	file.Contents.Source = new("data:," + dataurl.EscapeString(setting.(skew).contents))
	config := &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: skewName}}
	// Plain data cannot fail to encode.
	config.Spec.Config.Raw, _ = json.Marshal(igntypes.Config{
		Ignition: igntypes.Ignition{Version: igntypes.MaxVersion.String()},
		Storage:  igntypes.Storage{Files: []igntypes.File{file}},
	})
	return []*mcfgv1.MachineConfig{config}
}
