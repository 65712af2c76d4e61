// Package scene is what the stages of one render share: the objects, the few
// that every stage reads in decoded form, and the findings so far.
package scene

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/render/internal/memo"
	"github.com/poolsync/poolsync/render/internal/model"
	"github.com/poolsync/poolsync/render/internal/release"
)

// Scene is safe for concurrent use. A stage that lacks what it needs checks
// what it can and makes nothing, without reporting the lack again.
type Scene struct {
	Facts *model.Facts
	// Memo is never nil. SharedMemo is the same table if it outlives this
	// render, and else nil: it is for what no render computes twice.
	Memo, SharedMemo *memo.Table

	// Controller and Gates are nil if they are missing or broken.
	Controller *Typed[mcfgv1.ControllerConfig]
	Gates      release.Gates
	// Inexact is set when the cluster does what a render does not model.
	Inexact bool

	byKind   map[string][]*model.Object
	mutex    sync.Mutex
	findings model.Findings
}

// New sets the scene for objects that are sorted by kind and name.
func New(objects []*model.Object, facts *model.Facts, shared *memo.Table) *Scene {
	s := &Scene{Facts: facts, Memo: shared, SharedMemo: shared, byKind: map[string][]*model.Object{}}
	if shared == nil {
		s.Memo = &memo.Table{}
	}
	for _, object := range objects {
		s.byKind[object.Kind] = append(s.byKind[object.Kind], object)
	}
	if object := s.require(model.KindControllerConfig, model.ControllerConfigName); object != nil {
		s.Controller = Decode[mcfgv1.ControllerConfig](s, object)
		s.warnInexact(release.Check(object))
	}
	if object := s.require(model.KindFeatureGate, model.SingletonName); object != nil {
		s.readGates(object)
	}
	return s
}

func (s *Scene) require(kind, name string) *model.Object {
	if object := s.Named(kind, name); object != nil {
		return object
	}
	subject := &model.Object{Ref: model.Ref{Kind: kind, Name: name}}
	if misnamed := s.byKind[kind]; len(misnamed) > 0 {
		subject = misnamed[0]
	}
	s.Report(subject.Finding(model.Error, "missing-cluster-object",
		fmt.Sprintf("there is no %s named %s, and a render needs one", kind, name),
		fmt.Sprintf("add the cluster's own, from: oc get %s %s -o yaml", kind, name), "metadata", "name"))
	return nil
}

func (s *Scene) readGates(object *model.Object) {
	featureGate := Decode[configv1.FeatureGate](s, object)
	if featureGate == nil || s.Controller == nil {
		return
	}
	version := s.Controller.Annotations[model.ReleaseVersionAnnotation]
	if entries := featureGate.Value.Status.FeatureGates; s.Facts.Source == model.FromDefaults && len(entries) > 0 {
		// The default version is a guess, which an export of real gates would not fit.
		version = entries[0].Version
	}
	if s.Gates = release.GatesOf(featureGate.Value, version); s.Gates == nil {
		s.Report(object.Finding(model.Error, "no-gates-for-release",
			fmt.Sprintf("status.featureGates has no entry for version %q, which is the ControllerConfig's release-image-version", version),
			"take the FeatureGate, with its status, and the ControllerConfig from the same cluster", "status", "featureGates"))
	}
	s.warnInexact(s.Gates.Check(object))
}

func (s *Scene) warnInexact(findings model.Findings) {
	s.Inexact = s.Inexact || len(findings) > 0
	s.Report(findings...)
}

// Objects gives the objects of a kind, sorted.
func (s *Scene) Objects(kind string) []*model.Object { return s.byKind[kind] }

// Named finds an object. It gives nil if there is none.
func (s *Scene) Named(kind, name string) *model.Object {
	if at := slices.IndexFunc(s.byKind[kind], func(o *model.Object) bool { return o.Name == name }); at >= 0 {
		return s.byKind[kind][at]
	}
	return nil
}

// Singletons gives the "cluster" object of each of the kinds that has one.
func (s *Scene) Singletons(kinds ...string) []*model.Object {
	var found []*model.Object
	for _, kind := range kinds {
		if object := s.Named(kind, model.SingletonName); object != nil {
			found = append(found, object)
		}
	}
	return found
}

// Report adds findings, and is true if none of them is an error.
func (s *Scene) Report(findings ...model.Finding) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.findings = append(s.findings, findings...)
	return model.Findings(findings).Err() == nil
}

// Findings gives all that was reported, sorted.
func (s *Scene) Findings() model.Findings {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.findings.Sorted()
}

// Map applies a function to each item on all processors, and keeps the order.
func Map[T, R any](items []T, apply func(T) R) []R {
	results := make([]R, len(items))
	var next atomic.Int64
	work := func() {
		for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
			results[i] = apply(items[i])
		}
	}
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(items)) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
	return results
}
