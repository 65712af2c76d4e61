package syncer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent/internal/changes"
	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/fields"
)

const (
	conditionSuccess = "Success"
	conditionFailure = "Failure"
	keptConditions   = 3
	maxConditionText = 2000
)

// condition has the shape that all the operator's kinds share.
type condition struct {
	Type               string                 `json:"type"`
	Status             corev1.ConditionStatus `json:"status"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
	Reason             string                 `json:"reason,omitempty"`
	Message            string                 `json:"message,omitempty"`
}

type observed struct {
	Status struct {
		ObservedGeneration int64       `json:"observedGeneration"`
		Conditions         []condition `json:"conditions"`
	} `json:"status"`
}

// last is the condition that counts on a KubeletConfig or ContainerRuntimeConfig.
func (o *observed) last() condition {
	if len(o.Status.Conditions) == 0 {
		return condition{}
	}
	return o.Status.Conditions[len(o.Status.Conditions)-1]
}

// generatorInputs are the objects from which the stock controller generates, and on which it reports.
func (p *pass) generatorInputs() []*kube.Live {
	return append(p.inventory.OfKind(decl.KindKubeletConfig), p.inventory.OfKind(decl.KindContainerRuntimeConfig)...)
}

// markHealthy writes the statuses that the stock controllers would after a good render.
func (p *pass) markHealthy(ctx context.Context, plan *plan) error {
	for _, live := range p.generatorInputs() {
		if err := p.dropStaleFinalizers(ctx, live, plan); err != nil {
			return err
		}
		if slices.ContainsFunc(plan.result.Objects, func(object *decl.Object) bool { return object.Ref == live.Ref }) && !live.Leaving() {
			if err := p.addCondition(ctx, live, condition{Type: conditionSuccess, Status: corev1.ConditionTrue, Message: conditionSuccess}); err != nil {
				return err
			}
		}
	}
	if err := p.markControllerConfig(ctx, ""); err != nil {
		return err
	}
	return p.setRenderDegraded(ctx, func(*mcfgv1.MachineConfigPool) string { return "" })
}

// degrade reports that even the last good commit no longer renders, so something outside Git is at fault.
func (p *pass) degrade(ctx context.Context, failures decl.Findings) error {
	problem := p.problem(state.Invalid, "%v", failures)
	if p.outcome.Problem == nil {
		p.outcome.Problem = problem
	}
	if p.mode != state.Direct {
		return nil
	}
	blamed := map[string]*kube.Live{}
	for _, live := range p.inventory.All() {
		blamed[live.String()] = live
	}
	for _, failure := range failures {
		var err error
		switch live := blamed[failure.Object]; {
		case live == nil:
		case slices.Contains(p.generatorInputs(), live):
			own := slices.DeleteFunc(slices.Clone(failures), func(other decl.Finding) bool { return other.Object != failure.Object })
			err = p.addCondition(ctx, live, condition{Type: conditionFailure, Status: corev1.ConditionFalse, Message: own.Error()})
		case live.Kind == decl.KindControllerConfig:
			err = p.markControllerConfig(ctx, problem.Message)
		}
		if err != nil {
			return err
		}
	}
	all := p.Watch.PoolObjects()
	return p.setRenderDegraded(ctx, func(pool *mcfgv1.MachineConfigPool) string {
		return slices.DeleteFunc(slices.Clone(failures), func(failure decl.Finding) bool {
			live := blamed[failure.Object]
			return live != nil && !changes.Reaches(live.Ref, live.JSON, pool, all)
		}).Error()
	})
}

// addCondition keeps the last three conditions, and merges a repeat into the one before it.
func (p *pass) addCondition(ctx context.Context, live *kube.Live, next condition) error {
	object, err := kube.Decode[observed](live)
	if err != nil {
		return err
	}
	next.Message, next.LastTransitionTime = p.conditionText(next.Message), metav1.NewTime(p.now)
	conditions := object.Status.Conditions
	if last := object.last(); last.Type == next.Type && last.Message == next.Message {
		if object.Status.ObservedGeneration == live.Meta.Generation {
			return nil
		}
		conditions = conditions[:len(conditions)-1]
	}
	conditions = append(conditions, next)
	return p.writeConditions(ctx, live, conditions[max(0, len(conditions)-keptConditions):])
}

func (p *pass) markControllerConfig(ctx context.Context, failure string) error {
	for _, live := range p.inventory.OfKind(decl.KindControllerConfig) {
		object, err := kube.Decode[observed](live)
		if err != nil {
			return err
		}
		conditions, changed := object.Status.Conditions, object.Status.ObservedGeneration != live.Meta.Generation
		for _, next := range []condition{
			{Type: string(mcfgv1.TemplateControllerRunning), Status: corev1.ConditionFalse},
			{Type: string(mcfgv1.TemplateControllerFailing), Status: conditionStatus(failure != ""), Message: p.conditionText(failure)},
			{Type: string(mcfgv1.TemplateControllerCompleted), Status: conditionStatus(failure == "")},
		} {
			next.LastTransitionTime = metav1.NewTime(p.now)
			switch i := slices.IndexFunc(conditions, func(other condition) bool { return other.Type == next.Type }); {
			case i < 0:
				conditions, changed = append(conditions, next), true
			case conditions[i].Status != next.Status || failure != "" && conditions[i].Message != next.Message:
				conditions[i], changed = next, true
			}
		}
		if changed {
			if err := p.writeConditions(ctx, live, conditions); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pass) writeConditions(ctx context.Context, live *kube.Live, conditions []condition) error {
	p.wrote = true
	patch := fields.Tree{"status": fields.Tree{"observedGeneration": live.Meta.Generation, "conditions": conditions}}
	written, err := p.Watch.Write(ctx, kube.Write{Ref: live.Ref, Manager: kube.RolloutManager, Body: patch, Merge: true, Status: true})
	if kube.Missing(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("writing the status of %s: %w", live.Ref, err)
	}
	p.inventory.Put(written)
	return nil
}

// setRenderDegraded sets the condition on each pool for which failure gives a text, and clears it on the rest.
func (p *pass) setRenderDegraded(ctx context.Context, failure func(*mcfgv1.MachineConfigPool) string) error {
	for _, pool := range p.Watch.Pools() {
		message := p.conditionText(failure(pool.MachineConfigPool))
		if renderFailure(pool.MachineConfigPool) == message {
			continue
		}
		p.wrote = true
		err := p.Watch.RetryPool(ctx, pool.Name, func(pool *kube.WatchedPool) error {
			status := pool.Status.DeepCopy()
			status.Conditions = append(slices.DeleteFunc(status.Conditions, isRenderDegraded), mcfgv1.MachineConfigPoolCondition{
				Type: mcfgv1.MachineConfigPoolRenderDegraded, Status: conditionStatus(message != ""), Message: message, LastTransitionTime: metav1.NewTime(p.now),
			})
			return p.Watch.SetPoolStatus(ctx, pool, status)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func isRenderDegraded(condition mcfgv1.MachineConfigPoolCondition) bool {
	return condition.Type == mcfgv1.MachineConfigPoolRenderDegraded
}

// renderFailure gives the message of a pool that is RenderDegraded, else "".
func renderFailure(pool *mcfgv1.MachineConfigPool) string {
	if i := slices.IndexFunc(pool.Status.Conditions, isRenderDegraded); i >= 0 && pool.Status.Conditions[i].Status == corev1.ConditionTrue {
		return cmp.Or(pool.Status.Conditions[i].Message, "the render failed")
	}
	return ""
}

func conditionStatus(value bool) corev1.ConditionStatus {
	if value {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

func (p *pass) conditionText(text string) string { return clip(p.Redact(text), maxConditionText) }
