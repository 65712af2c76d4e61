package generate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render/merge"
	"github.com/poolsync/poolsync/render/merge/mcyaml"
)

// MaxConfigBytes is the most JSON that a cluster stores for one MachineConfig.
const MaxConfigBytes = 1536 << 10

type parsed struct {
	config   *mcfgv1.MachineConfig
	ignition *igntypes.Config
	problems ignition.Problems
}

// ReadInput parses a MachineConfig. It gives nil, and reports why, if the operator
// would refuse it.
func ReadInput(s *Run, object *decl.Object, class merge.InputClass) *merge.Input {
	if len(object.JSON) > MaxConfigBytes {
		s.Report(object.Finding(decl.Error, decl.CodeRenderTooLarge,
			fmt.Sprintf("with this spec the MachineConfig takes %d bytes, and a cluster stores at most %d", len(object.JSON), MaxConfigBytes),
			"compress large files with gzip, or ship them in an image", "spec"))
		return nil
	}
	var key memo.Key
	if s.SharedMemo != nil {
		key = memo.KeyOf("MachineConfig", object.JSON)
	}
	p, err := memo.Get(s.SharedMemo, key, 2*len(object.JSON), func() (parsed, error) { return parse(object.JSON) })
	if err != nil {
		s.Report(Undecodable[mcfgv1.MachineConfig](object, object.JSON, err))
		return nil
	}
	if !s.Report(slices.Concat(ignitionFindings(object, p.problems), checkConfig(object, p.config))...) {
		return nil
	}
	return &merge.Input{Class: class, Config: p.config, Ignition: p.ignition, Causes: []*decl.Object{object}}
}

func parse(raw []byte) (p parsed, err error) {
	if p.config, err = decode(raw); err != nil || p.config.Spec.Config.Raw == nil {
		return p, err
	}
	if p.ignition, err = ignition.Parse(p.config.Spec.Config.Raw); errors.As(err, &p.problems) {
		return p, nil
	}
	return p, err
}

// decode leaves spec.config, which is nearly all of the bytes, where it is in
// raw. The decoder would scan it twice and then copy it.
func decode(raw []byte) (*mcfgv1.MachineConfig, error) {
	spec, specEnd, _ := mcyaml.Member(raw, "spec")
	start, end, found := mcyaml.Member(raw[spec:specEnd], "config")
	if start, end = spec+start, spec+end; !found || raw[start] != '{' {
		return Unmarshal[mcfgv1.MachineConfig](raw)
	}
	config, err := Unmarshal[mcfgv1.MachineConfig](slices.Concat(raw[:start], []byte("null"), raw[end:]))
	config.Spec.Config.Raw = raw[start:end:end]
	return config, err
}

// ignitionFindings puts the problems of a MachineConfig's config at their lines.
func ignitionFindings(object *decl.Object, problems ignition.Problems) decl.Findings {
	var findings decl.Findings
	for _, problem := range problems {
		message, field := problem.Describe("spec", "config"), append([]string{"spec", "config"}, problem.Field...)
		switch problem.Kind {
		case ignition.BadVersion:
			findings = append(findings, object.Finding(decl.Error, decl.CodeIgnitionVersion, message, problem.Fix, field...))
		case ignition.BadMode:
			findings = append(findings, object.Finding(decl.Error, decl.CodeFileMode, message, problem.Fix, field...))
		case ignition.Invalid:
			findings = append(findings, object.Finding(decl.Error, decl.CodeInvalidIgnition, message, problem.Fix, field...))
		}
	}
	return findings
}

// checkConfig validates all of a MachineConfig but its Ignition config.
func checkConfig(object *decl.Object, config *mcfgv1.MachineConfig) decl.Findings {
	var findings decl.Findings
	if len(config.Labels) == 0 {
		findings = append(findings, object.Finding(decl.Error, decl.CodeNoLabels,
			"metadata.labels is empty, and a pool that selects such a MachineConfig cannot be rendered",
			"add the label "+mco.RoleLabel, "metadata"))
	}
	switch config.Spec.KernelType {
	case "", merge.DefaultKernel, merge.RealtimeKernel, merge.Kernel64kPages:
	default:
		findings = append(findings, object.Finding(decl.Error, decl.CodeKernelType,
			fmt.Sprintf("spec.kernelType %.40q is not a kernel type", config.Spec.KernelType),
			"use default, realtime or 64k-pages", "spec", "kernelType"))
	}
	for i, extension := range config.Spec.Extensions {
		// The operator checks extensions only beside a config.
		if config.Spec.Config.Raw != nil && !slices.Contains(mco.Extensions, extension) {
			findings = append(findings, object.Finding(decl.Error, decl.CodeUnknownExtension,
				fmt.Sprintf("spec.extensions: %.40q is not an extension of OpenShift %s", extension, mco.Modelled),
				"use one of "+strings.Join(mco.Extensions, ", "), "spec", "extensions", strconv.Itoa(i)))
		}
	}
	return findings
}
