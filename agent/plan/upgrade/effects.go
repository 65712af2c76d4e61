package upgrade

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render"
	"github.com/poolsync/poolsync/render/check/schema"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/merge"
)

// step is the move from one release to the next.
type step struct {
	*forecaster
	from, to *stage
}

// findEffects finds what one step changes with no commit. What a line in Git is behind becomes
// a warning at that line, and the rest a note.
func (f *forecaster) findEffects(from, to *stage) {
	s := step{f, from, to}
	s.kubeletFields()
	s.ciphers()
	s.gatedFields()
	s.mergeRules()
	s.formats()
	s.pinnedDefaults()
	s.pressureStalls()
	s.baseDefaults()
	s.streams()
}

func (s step) comesAlive(object *decl.Object, how string, field ...string) {
	s.Findings = append(s.Findings, object.Finding(decl.Warning, decl.CodeUpgradeActivates,
		fmt.Sprintf("%s has no effect on %s, and comes alive in %s %s", document.FieldName(field), s.from.release, s.to.release, how),
		"make sure that the nodes should get it, or remove it before the upgrade", field...))
}

func decoded(object *decl.Object) any {
	value, _ := generate.Unmarshal[any](object.JSON) // An Object's JSON is valid.
	return *value
}

func (s step) kubeletFields() {
	isUnknownTo := func(release *mco.Release, key string) bool {
		return slices.ContainsFunc(release.Kubelet.UnknownFields, func(field string) bool { return strings.EqualFold(field, key) })
	}
	for _, object := range s.to.ofKind(decl.KindKubeletConfig) {
		for _, key := range slices.Sorted(maps.Keys(document.Get[map[string]any](decoded(object), "spec", "kubeletConfig"))) {
			if isUnknownTo(s.from.release, key) && !isUnknownTo(s.to.release, key) {
				s.comesAlive(object, "with no commit", "spec", "kubeletConfig", key)
			}
		}
	}
}

func (s step) ciphers() {
	field := []string{"spec", "tlsSecurityProfile", "custom", "ciphers"}
	for _, object := range s.to.ofKind(decl.KindKubeletConfig, decl.KindAPIServer) {
		value := decoded(object)
		if document.Get[string](value, "spec", "tlsSecurityProfile", "type") != string(configv1.TLSProfileCustomType) {
			continue
		}
		for i, given := range document.Get[[]any](value, field...) {
			cipher, _ := given.(string)
			if slices.Contains(s.from.release.Kubelet.UnknownCiphers, cipher) && !slices.Contains(s.to.release.Kubelet.UnknownCiphers, cipher) {
				s.comesAlive(object, "with no commit: the kubelet then offers "+cipher, append(slices.Clone(field), strconv.Itoa(i))...)
			}
		}
	}
}

// gatedFields finds what an API server has pruned or refused so far.
func (s step) gatedFields() {
	const how = "once it is applied again"
	turnsOn := func(gate string) bool { return !s.from.release.Gates[gate] && s.to.release.Gates[gate] }
	for _, gated := range schema.GatedFields {
		for _, object := range s.to.ofKind(gated.Kind) {
			if turnsOn(gated.Gate) && document.Get[any](decoded(object), gated.Field...) != nil {
				s.comesAlive(object, how, gated.Field...)
			}
		}
	}
	for _, object := range s.present.Declarations.Objects {
		hasSettings := len(document.Get[map[string]any](decoded(object), "spec")) > 0
		if kind := decl.KindOf(object.Ref); turnsOn(kind.Gate) && !kind.ReadOnly && hasSettings {
			s.comesAlive(object, how, "spec")
		}
	}
}

// mergeRules turns the warnings about a rule that the step ends into what then happens.
func (s step) mergeRules() {
	warnings := s.from.findings
	if s.from.release == s.From && s.present.Result != nil {
		// The cluster's own base knows its patch.
		warnings = s.present.Result.Findings
	} else if s.from.result != nil {
		warnings = s.from.result.Findings
	}
	for _, finding := range warnings {
		switch {
		case finding.Code == decl.CodeHiddenOSImage && !s.to.release.Base.HasOSImage:
			finding.Message = fmt.Sprintf("spec.osImageURL has no effect on %s, and starts to count in %s with no commit: the nodes then run this image and not the release's",
				s.from.release, s.to.release)
			finding.Fix = "make sure that the image is built for " + s.to.release.Name + ", or remove it before the upgrade"
		case finding.Code == decl.CodeInheritedCompression && !s.to.release.Merge.InheritsCompression:
			finding.Message += fmt.Sprintf("; from %s it inherits none, so the file changes with no commit", s.to.release)
		default:
			continue
		}
		finding.Code = decl.CodeUpgradeActivates
		s.Findings = append(s.Findings, finding)
	}
}

func (s step) formats() {
	from, to := s.from.release, s.to.release
	if from.Merge.Ignition != to.Merge.Ignition {
		s.note("From %s the operator writes and accepts Ignition %s, and not only %s.", to, to.Merge.Ignition, from.Merge.Ignition)
	}
	if from.Images.WritesAuthHelper || !to.Images.WritesAuthHelper {
		return
	}
	hasGeneratedConf := func(pool *render.PoolRender) bool {
		return slices.ContainsFunc(pool.Inputs, func(input *merge.Input) bool {
			return input.Class == merge.GeneratedInput && strings.Contains(string(contentsOfAll(input)), "additional-layer-store-auth-helper")
		})
	}
	if pools := s.to.poolsWhere(hasGeneratedConf); pools != nil {
		s.note("From %s the registries.conf of %s gains the line additional-layer-store-auth-helper, which sets nothing.", to, named(pools))
	}
}

func contentsOfAll(input *merge.Input) (all []byte) {
	for _, file := range input.Ignition.Storage.Files {
		contents, _ := ignition.Contents(file.Contents) // A generator wrote it.
		all = append(all, contents...)
	}
	return all
}

func (s step) pinnedDefaults() {
	var added []string
	for _, object := range s.to.pinned[len(s.from.pinned):] {
		added = append(added, object.Name)
	}
	if added != nil {
		s.note("On %s the operator adds the MachineConfigs %s. They keep CRI-O's ulimits and the fixed node sizing through later upgrades; to delete one reboots its pool.",
			s.to.release, strings.Join(added, ", "))
	}
}

func (s step) pressureStalls() {
	sets := func(release *mco.Release) bool {
		return slices.Contains(release.Kubelet.CgroupArguments[configv1.CgroupModeV2], mco.PressureStallsOff)
	}
	if sets(s.from.release) && !sets(s.to.release) {
		s.note("%s no longer sets the kernel argument %s, and whether it goes or stays depends on the patch: late ones (from about 4.21.25) keep it, "+
			"and earlier ones drop it, which can cost the first control plane node a second reboot.", s.to.release, mco.PressureStallsOff)
	}
}

// baseDefaults finds the pools that take a new default, since nothing of their own overrides it.
func (s step) baseDefaults() {
	const automaticSizing = "NODE_SIZING_ENABLED=true"
	from, to := s.from.release.Base, s.to.release.Base
	if from.SizesWorkers != to.SizesWorkers || from.SizesHostedWorkers != to.SizesHostedWorkers {
		if pools := s.poolsThatGain(generate.NodeSizing, automaticSizing); pools != nil {
			s.note("From %s node sizing turns automatic on %s, so less of each node may be left for pods. A KubeletConfig with autoSizingReserved: false keeps it fixed.",
				s.to.release, named(pools))
		} else if !from.SizesWorkers && to.SizesWorkers {
			s.note("On %s node sizing stays as it is, as long as 50-worker-auto-sizing-disabled exists. If that is gone, it turns automatic on workers.", s.to.release)
		}
	}
	if !from.EnforcesSystemSlice && to.EnforcesSystemSlice {
		if pools := s.poolsThatGain(generate.KubeletConf, "system-reserved-compressible"); pools != nil {
			s.note("From %s the kubelet enforces the CPU reservation of the system slice (systemReservedCgroup) on %s. "+
				"reservedSystemCPUs, or an enforceNodeAllocatable of your own, switches that off.", s.to.release, named(pools))
		}
	}
}

// poolsThatGain names the pools in whose file a text appears with this step.
func (s step) poolsThatGain(path, text string) []string {
	holds := func(pool *render.PoolRender) bool {
		file := render.LocateFile(&merge.Input{Ignition: pool.Ignition}, path)
		if file == nil {
			return false
		}
		contents, _ := ignition.Contents(file.Contents) // What cannot be read holds no such text.
		return strings.Contains(string(contents), text)
	}
	had := s.from.poolsWhere(holds)
	return s.to.poolsWhere(func(pool *render.PoolRender) bool { return holds(pool) && !slices.Contains(had, pool.Object.Name) })
}

func (s step) streams() {
	if s.from.release.Gates[mco.OSStreams] || !s.to.release.Gates[mco.OSStreams] {
		return
	}
	s.note("On %s the operating system stays RHEL 9 until a pool or the OSImageStream chooses another stream, which is one more reboot.", s.to.release)
	if s.to.result == nil {
		return
	}
	for _, pool := range s.to.result.Pools {
		if runtime, path, _ := render.DefaultRuntime(pool); runtime == "runc" {
			subject, field := render.SetterOf(pool, path)
			s.Findings = append(s.Findings, subject.Finding(decl.Warning, decl.CodeStreamRuntime,
				"runc is the default runtime of pool "+pool.Object.Name+". It goes on working on "+s.to.release.Name+", but blocks a move to the stream rhel-10",
				"move to crun, at best with this upgrade's reboot", field...))
		}
	}
}

func named(pools []string) string {
	if len(pools) == 1 {
		return "pool " + pools[0]
	}
	return "the pools " + strings.Join(pools, ", ")
}
