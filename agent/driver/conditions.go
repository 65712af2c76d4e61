package driver

import (
	"context"
	"fmt"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/agent/kube"
	"github.com/poolsync/poolsync/agent/plan"
	"github.com/poolsync/poolsync/agent/state"
	"github.com/poolsync/poolsync/agent/state/cluster"
	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/fields"
)

// markHealthy writes the statuses that the stock controllers would after a good render.
func (d direct) markHealthy(ctx context.Context, job *Job) error {
	for _, live := range generatorInputs(job.View) {
		if err := d.dropStaleFinalizers(ctx, job, live); err != nil {
			return err
		}
		if slices.ContainsFunc(job.Plan.Result.Objects, func(object *decl.Object) bool { return object.Ref == live.Ref }) && !live.Leaving() {
			if err := d.addCondition(ctx, job, live, condition{Type: conditionSuccess, Status: corev1.ConditionTrue, Message: conditionSuccess}); err != nil {
				return err
			}
		}
	}
	if err := d.markControllerConfig(ctx, job, ""); err != nil {
		return err
	}
	return d.setRenderDegraded(ctx, job, func(*mcfgv1.MachineConfigPool) string { return "" })
}

// ReportFailure writes the statuses that the stock controllers would after a failed render.
func (d direct) ReportFailure(ctx context.Context, job *Job) error {
	failures := slices.DeleteFunc(slices.Clone(job.Plan.Findings), func(finding decl.Finding) bool { return finding.Severity != decl.Error })
	blamed := map[string]*cluster.Live{}
	for _, live := range job.View.All() {
		blamed[live.String()] = live
	}
	for _, failure := range failures {
		var err error
		switch live := blamed[failure.Object]; {
		case live == nil:
		case decl.KindOf(live.Ref).Reports:
			own := slices.DeleteFunc(slices.Clone(failures), func(other decl.Finding) bool { return other.Object != failure.Object })
			status := conditionStatus(!job.Plan.Facts.Release(job.Plan.Declarations.Objects...).Controller.FailureIsFalse)
			err = d.addCondition(ctx, job, live, condition{Type: conditionFailure, Status: status, Message: own.Error()})
		case live.Kind == decl.KindControllerConfig:
			err = d.markControllerConfig(ctx, job, failures.Error())
		}
		if err != nil {
			return err
		}
	}
	all := job.View.PoolObjects()
	return d.setRenderDegraded(ctx, job, func(pool *mcfgv1.MachineConfigPool) string {
		return slices.DeleteFunc(slices.Clone(failures), func(failure decl.Finding) bool {
			live := blamed[failure.Object]
			return live != nil && !plan.Reaches(live.Ref, live.JSON, pool, all)
		}).Error()
	})
}

// addCondition keeps the last three conditions, and merges a repeat into the one before it.
func (d direct) addCondition(ctx context.Context, job *Job, live *cluster.Live, next condition) error {
	object, err := cluster.Decode[observed](live)
	if err != nil {
		return err
	}
	next.Message, next.LastTransitionTime = d.conditionText(next.Message), metav1.NewTime(d.Now())
	conditions := object.Status.Conditions
	if last := object.last(); last.Type == next.Type && last.Message == next.Message {
		if object.Status.ObservedGeneration == live.Meta.Generation {
			return nil
		}
		conditions = conditions[:len(conditions)-1]
	}
	conditions = append(conditions, next)
	return d.writeConditions(ctx, job, live, conditions[max(0, len(conditions)-keptConditions):])
}

func (d direct) markControllerConfig(ctx context.Context, job *Job, failure string) error {
	for _, live := range job.View.OfKind(decl.KindControllerConfig) {
		object, err := cluster.Decode[observed](live)
		if err != nil {
			return err
		}
		conditions, changed := object.Status.Conditions, object.Status.ObservedGeneration != live.Meta.Generation
		for _, next := range []condition{
			{Type: string(mcfgv1.TemplateControllerRunning), Status: corev1.ConditionFalse},
			{Type: string(mcfgv1.TemplateControllerFailing), Status: conditionStatus(failure != ""), Message: d.conditionText(failure)},
			{Type: string(mcfgv1.TemplateControllerCompleted), Status: conditionStatus(failure == "")},
		} {
			next.LastTransitionTime = metav1.NewTime(d.Now())
			switch i := slices.IndexFunc(conditions, func(other condition) bool { return other.Type == next.Type }); {
			case i < 0:
				conditions, changed = append(conditions, next), true
			case conditions[i].Status != next.Status, failure != "" && conditions[i].Message != next.Message:
				conditions[i], changed = next, true
			}
		}
		if changed {
			if err := d.writeConditions(ctx, job, live, conditions); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d direct) writeConditions(ctx context.Context, job *Job, live *cluster.Live, conditions []condition) error {
	job.Wrote = true
	patch := fields.Tree{"status": fields.Tree{"observedGeneration": live.Meta.Generation, "conditions": conditions}}
	written, err := d.Watch.Write(ctx, kube.Write{Ref: live.Ref, Manager: cluster.RolloutManager, Body: patch, Merge: true, Status: true})
	if kube.Missing(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("writing the status of %s: %w", live.Ref, err)
	}
	job.View.Put(written)
	return nil
}

// setRenderDegraded sets the condition on each pool for which failure gives a text, and clears it on the rest.
func (d direct) setRenderDegraded(ctx context.Context, job *Job, failure func(*mcfgv1.MachineConfigPool) string) error {
	for _, pool := range d.Watch.Pools() {
		message := d.conditionText(failure(pool.MachineConfigPool))
		if renderFailure(pool.MachineConfigPool) == message {
			continue
		}
		job.Wrote = true
		err := d.Watch.RetryPool(ctx, pool.Name, func(pool *cluster.Pool) error {
			status := pool.Status.DeepCopy()
			status.Conditions = append(slices.DeleteFunc(status.Conditions, isRenderDegraded), mcfgv1.MachineConfigPoolCondition{
				Type: mcfgv1.MachineConfigPoolRenderDegraded, Status: conditionStatus(message != ""), Message: message, LastTransitionTime: metav1.NewTime(d.Now()),
			})
			return d.Watch.SetPoolStatus(ctx, pool, status)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func conditionStatus(value bool) corev1.ConditionStatus {
	if value {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

func (d direct) conditionText(text string) string {
	return state.Clip(d.Redact(text), maxConditionText)
}
