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
	if len(object.JSON) > MaxConfigBytes {
		run.Report(object.Finding(decl.Error, decl.CodeRenderTooLarge,
			fmt.Sprintf("with this spec the MachineConfig takes %d bytes, and a cluster stores at most %d", len(object.JSON), MaxConfigBytes),
			"compress large files with gzip, or ship them in an image", "spec"))
		return nil
	}
	var key memo.Key
	if run.SharedMemo != nil {
		key = memo.KeyOf("MachineConfig", object.JSON)
	}
	p, err := memo.Get(run.SharedMemo, key, 2*len(object.JSON), func() (parsed, error) { return parse(object.JSON) })
	if err != nil {
		run.Report(Undecodable[mcfgv1.MachineConfig](object, object.JSON, err))
		return nil
	}
	isValid := run.Report(slices.Concat(ignitionFindings(object, p.problems), checkConfig(object, p.config))...)
	if !isValid {
		return nil
	}
	return &merge.Input{Class: class, Config: p.config, Ignition: p.ignition, Causes: []*decl.Object{object}}
}

func parse(raw []byte) (parsed, error) {
	config, err := Unmarshal[mcfgv1.MachineConfig](raw)
	p := parsed{config: config}
	if err != nil || config.Spec.Config.Raw == nil {
		return p, err
	}
	p.ignition, err = ignition.Parse(config.Spec.Config.Raw)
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
