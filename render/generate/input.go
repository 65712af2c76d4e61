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
func ReadInput(run *Run, object *decl.Object, class merge.InputClass) *merge.Input {
	input, findings := ParseInput(run, object, class)
	run.Report(findings...)
	return input
}

// ParseInput is ReadInput that gives its errors, and reports nothing.
func ParseInput(run *Run, object *decl.Object, class merge.InputClass) (*merge.Input, decl.Findings) {
	if len(object.JSON) > MaxConfigBytes {
		return nil, decl.Findings{object.Finding(decl.Error, decl.CodeRenderTooLarge,
			fmt.Sprintf("with this spec the MachineConfig takes %d bytes, and a cluster stores at most %d", len(object.JSON), MaxConfigBytes),
			"compress large files with gzip, or ship them in an image", "spec")}
	}
	rules := run.Release.Merge
	if class != merge.DeclaredInput && run.Facts.Source == decl.FromBranch {
		// The branch records every config at the newest spec.
		rules.Ignition = ignition.Version
	}
	var key memo.Key
	if run.SharedMemo != nil {
		key = run.KeyOf("MachineConfig", []byte(rules.Ignition), object.JSON)
	}
	p, err := memo.Get(run.SharedMemo, key, 2*len(object.JSON), func() (parsed, error) { return parse(rules, object.JSON) })
	if err != nil {
		return nil, decl.Findings{Undecodable[mcfgv1.MachineConfig](object, object.JSON, err)}
	}
	if findings := slices.Concat(ignitionFindings(object, p.problems), checkConfig(run.Release, object, p.config)); len(findings) > 0 {
		return nil, findings
	}
	return &merge.Input{Class: class, Config: p.config, Ignition: p.ignition, Causes: []*decl.Object{object}}, nil
}

func parse(rules mco.Merge, raw []byte) (parsed, error) {
	config, err := Unmarshal[mcfgv1.MachineConfig](raw)
	p := parsed{config: config}
	if err != nil || config.Spec.Config.Raw == nil {
		return p, err
	}
	p.ignition, err = ignition.ParseBy(rules, config.Spec.Config.Raw)
	if problems, isInvalid := errors.AsType[ignition.Problems](err); isInvalid {
		return parsed{config: config, problems: problems}, nil
	}
	return p, err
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
func checkConfig(release *mco.Release, object *decl.Object, config *mcfgv1.MachineConfig) decl.Findings {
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
		if config.Spec.Config.Raw != nil && !slices.Contains(release.Merge.Extensions, extension) {
			findings = append(findings, object.Finding(decl.Error, decl.CodeUnknownExtension,
				fmt.Sprintf("spec.extensions: %.40q is not an extension of OpenShift %s", extension, release),
				"use one of "+strings.Join(release.Merge.Extensions, ", "), "spec", "extensions", strconv.Itoa(i)))
		}
	}
	return findings
}
