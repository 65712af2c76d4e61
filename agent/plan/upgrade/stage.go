package upgrade

import (
	"maps"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/check"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/generate/kubelet"
	"github.com/poolsync/poolsync/render/merge"
)

// stage is the cluster under one release. Its base comes from templates, since the cluster's own
// is only the present release's, and its controller has just started, so nothing lags.
type stage struct {
	release *mco.Release
	// objects are the declarations and the facts, the declarations first.
	objects []*decl.Object
	// findings are those of all objects. result leaves out the objects that have errors, and is nil if that does not help.
	findings decl.Findings
	result   *render.Result
	// pinned are the operator's unowned MachineConfigs that an upgrade has made so far. They stay for good.
	pinned []*decl.Object
}

// renderStage renders a release that follows previous, which is nil for the present one.
func (f *forecaster) renderStage(release *mco.Release, previous *stage) *stage {
	s := &stage{release: release}
	declared, facts := f.inputsUnder(release)
	options := f.proposal.Options
	if release != f.target() {
		options.Templates = nil
	}
	if previous != nil {
		s.pinned, facts.Current = previous.pinned, renderedConfigs(previous.result)
		facts.Objects = slices.Concat(facts.Objects, s.pinned)
	}
	s.objects = slices.Concat(declared.Objects, facts.Objects)

	result, err := render.Render(declared, facts, options)
	s.findings = check.Run(declared, facts, result, err)
	s.result = result
	if err != nil {
		s.result = renderSoundPart(*declared, *facts, options, s.findings)
	}
	// The present cluster has those that it has: a person may have deleted one.
	madeBy := s.result
	if previous == nil && f.present.Result != nil {
		madeBy = f.present.Result
	}
	s.pinned = slices.Concat(s.pinned, pinnedDefaults(madeBy))
	return s
}

// inputsUnder gives the declarations and facts less all that the present release has made.
func (f *forecaster) inputsUnder(release *mco.Release) (*decl.Declarations, *decl.Facts) {
	isOfPresentRelease := func(o *decl.Object) bool {
		return generate.IsBase(o) || generate.IsRendered(o) || o.Kind == decl.KindFeatureGate
	}
	declared, facts := *f.present.Declarations, *f.present.Facts
	declared.Objects = slices.DeleteFunc(slices.Clone(declared.Objects), isOfPresentRelease)
	facts.Objects = append(slices.DeleteFunc(slices.Clone(facts.Objects), isOfPresentRelease), f.featureGateUnder(release))
	facts.Assumed, facts.Stock, facts.Current, facts.Mismatch = release, nil, nil, ""
	if result := f.present.Result; result != nil {
		facts.CgroupArguments = map[string][]string{}
		for _, pool := range result.Pools {
			name := kubelet.NodeConfigName(pool.Object.Name)
			if at := slices.IndexFunc(pool.Inputs, func(input *merge.Input) bool { return input.Config.Name == name }); at >= 0 {
				facts.CgroupArguments[pool.Object.Name] = pool.Inputs[at].Config.Spec.KernelArguments
			}
		}
	}
	return &declared, &facts
}

// find gives the declared object of that name, or else the cluster's.
func (f *forecaster) find(kind, name string) *decl.Object {
	return decl.Find(slices.Concat(f.present.Declarations.Objects, f.present.Facts.Objects), decl.Ref{Kind: kind, Name: name})
}

// featureGateUnder gives the cluster's gates, with those that shape a render at a later release's defaults.
func (f *forecaster) featureGateUnder(release *mco.Release) *decl.Object {
	version := f.find(decl.KindControllerConfig, mco.ControllerConfigName).Annotations[mco.ReleaseVersionAnnotation]
	// A FeatureGate that cannot be read is empty here, and an error of the present plan.
	present, _ := generate.Unmarshal[configv1.FeatureGate](f.find(decl.KindFeatureGate, mco.SingletonName).JSON)
	gates := mco.Gates{}
	maps.Copy(gates, mco.GatesOf(present, version))
	if release != f.From || len(gates) == 0 {
		maps.Copy(gates, release.Gates)
	}
	kind, _ := decl.KindNamed(decl.KindFeatureGate)
	later := &configv1.FeatureGate{Status: configv1.FeatureGateStatus{FeatureGates: []configv1.FeatureGateDetails{gates.Status(version)}}}
	later.APIVersion, later.Kind, later.Name = kind.APIVersion(), kind.Name, mco.SingletonName
	return generate.AsObject(later)
}

// renderSoundPart renders without the objects that have errors, so that one fault does not hide the rest of the forecast.
func renderSoundPart(declared decl.Declarations, facts decl.Facts, options render.Options, findings decl.Findings) *render.Result {
	facts.Current = nil
	faulty := map[string]bool{}
	for _, finding := range findings {
		faulty[finding.Object] = faulty[finding.Object] || finding.Severity == decl.Error
	}
	isFaulty := func(o *decl.Object) bool { return faulty[o.String()] && o.Kind != decl.KindPool }
	declared.Objects = slices.DeleteFunc(slices.Clone(declared.Objects), isFaulty)
	facts.Objects = slices.DeleteFunc(slices.Clone(facts.Objects), isFaulty)
	result, _ := render.Render(&declared, &facts, options) // The errors that count are reported already.
	return result
}

func renderedConfigs(result *render.Result) map[string]*mcfgv1.MachineConfig {
	if result == nil {
		return nil
	}
	configs := map[string]*mcfgv1.MachineConfig{}
	for _, pool := range result.Pools {
		configs[pool.Object.Name] = pool.Rendered
	}
	return configs
}

func pinnedDefaults(result *render.Result) []*decl.Object {
	if result == nil {
		return nil
	}
	var pinned []*decl.Object
	for _, input := range result.Generated {
		if mco.IsPinnedDefault(input.Config.Name) {
			pinned = append(pinned, generate.AsObject(input.Config))
		}
	}
	return pinned
}

func (s *stage) ofKind(kinds ...string) []*decl.Object {
	return slices.DeleteFunc(slices.Clone(s.objects), func(o *decl.Object) bool { return !slices.Contains(kinds, o.Kind) })
}

// poolsWhere names the pools of which something is true.
func (s *stage) poolsWhere(isTrue func(*render.PoolRender) bool) []string {
	if s.result == nil {
		return nil
	}
	var names []string
	for _, pool := range s.result.Pools {
		if isTrue(pool) {
			names = append(names, pool.Object.Name)
		}
	}
	return names
}
