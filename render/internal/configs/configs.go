// Package configs reads and validates the MachineConfigs that a render is given.
package configs

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/render/internal/ignition"
	"github.com/poolsync/poolsync/render/internal/memo"
	"github.com/poolsync/poolsync/render/internal/merge"
	"github.com/poolsync/poolsync/render/internal/model"
	"github.com/poolsync/poolsync/render/internal/rawjson"
	"github.com/poolsync/poolsync/render/internal/release"
	"github.com/poolsync/poolsync/render/internal/scene"
)

// MaxBytes is the most JSON that a cluster stores for one MachineConfig.
const MaxBytes = 1536 << 10

type parsed struct {
	config   *mcfgv1.MachineConfig
	ignition *igntypes.Config
	problems ignition.Problems
}

// Read parses a MachineConfig. It gives nil, and reports why, if the operator
// would refuse it.
func Read(s *scene.Scene, object *model.Object, class model.InputClass) *model.Input {
	if len(object.JSON) > MaxBytes {
		s.Report(object.Finding(model.Error, "render-too-large",
			fmt.Sprintf("with this spec the MachineConfig takes %d bytes, and a cluster stores at most %d", len(object.JSON), MaxBytes),
			"compress large files with gzip, or ship them in an image", "spec"))
		return nil
	}
	var key memo.Key
	if s.SharedMemo != nil {
		key = memo.KeyOf("MachineConfig", object.JSON)
	}
	p, err := memo.Get(s.SharedMemo, key, 2*len(object.JSON), func() (parsed, error) { return parse(object.JSON) })
	if err != nil {
		s.Report(scene.Undecodable[mcfgv1.MachineConfig](object, object.JSON, err))
		return nil
	}
	if !s.Report(slices.Concat(IgnitionFindings(object, p.problems), Check(object, p.config))...) {
		return nil
	}
	return &model.Input{Class: class, Config: p.config, Ignition: p.ignition, Causes: []*model.Object{object}}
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
	spec, specEnd, _ := rawjson.Member(raw, "spec")
	start, end, found := rawjson.Member(raw[spec:specEnd], "config")
	if start, end = spec+start, spec+end; !found || raw[start] != '{' {
		return scene.Unmarshal[mcfgv1.MachineConfig](raw)
	}
	config, err := scene.Unmarshal[mcfgv1.MachineConfig](slices.Concat(raw[:start], []byte("null"), raw[end:]))
	config.Spec.Config.Raw = raw[start:end:end]
	return config, err
}

// IgnitionFindings puts the problems of a MachineConfig's config at their lines.
func IgnitionFindings(object *model.Object, problems ignition.Problems) model.Findings {
	var findings model.Findings
	for _, problem := range problems {
		message, field := problem.Describe("spec", "config"), append([]string{"spec", "config"}, problem.Field...)
		switch problem.Kind {
		case ignition.BadVersion:
			findings = append(findings, object.Finding(model.Error, "ignition-version", message, problem.Fix, field...))
		case ignition.BadMode:
			findings = append(findings, object.Finding(model.Error, "file-mode", message, problem.Fix, field...))
		case ignition.Invalid:
			findings = append(findings, object.Finding(model.Error, "invalid-ignition", message, problem.Fix, field...))
		}
	}
	return findings
}

// Check validates all of a MachineConfig but its Ignition config.
func Check(object *model.Object, config *mcfgv1.MachineConfig) model.Findings {
	var findings model.Findings
	if len(config.Labels) == 0 {
		findings = append(findings, object.Finding(model.Error, "no-labels",
			"metadata.labels is empty, and a pool that selects such a MachineConfig cannot be rendered",
			"add the label "+model.RoleLabel, "metadata"))
	}
	switch config.Spec.KernelType {
	case "", merge.DefaultKernel, merge.RealtimeKernel, merge.Kernel64kPages:
	default:
		findings = append(findings, object.Finding(model.Error, "kernel-type",
			fmt.Sprintf("spec.kernelType %.40q is not a kernel type", config.Spec.KernelType),
			"use default, realtime or 64k-pages", "spec", "kernelType"))
	}
	for i, extension := range config.Spec.Extensions {
		// The operator checks extensions only beside a config.
		if config.Spec.Config.Raw != nil && !slices.Contains(release.Extensions, extension) {
			findings = append(findings, object.Finding(model.Error, "unknown-extension",
				fmt.Sprintf("spec.extensions: %.40q is not an extension of OpenShift %s", extension, release.Modelled),
				"use one of "+strings.Join(release.Extensions, ", "), "spec", "extensions", strconv.Itoa(i)))
		}
	}
	return findings
}
