package kubelet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/generate"
)

// NodeConfigName names the MachineConfig that holds a pool's cgroup arguments.
func NodeConfigName(pool string) string { return "97-" + pool + "-generated-kubelet" }

// readCgroupMode gives the mode that the config Node asks for, and reports one that the release lacks.
func readCgroupMode(run *generate.Run, node *generate.Typed[configv1.Node]) configv1.CgroupMode {
	mode, supported := cmp.Or(node.Value.Spec.CgroupMode, configv1.CgroupModeV2), run.Release.Kubelet.CgroupArguments
	if supported[mode] != nil {
		return mode
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(supported)) {
		names = append(names, string(name))
	}
	run.Report(node.Finding(decl.Error, decl.CodeCgroupMode,
		fmt.Sprintf("spec.cgroupMode is %.40q, and OpenShift %s supports only %s", mode, run.Release, strings.Join(names, " and ")),
		"use v2, or leave cgroupMode out", "spec", "cgroupMode"))
	return configv1.CgroupModeV2
}

// cgroupArguments gives the kernel arguments of a pool's 97- MachineConfig. The controller edits the
// list that is there, and keeps what it does not know, so an argument can outlive the release that set it.
func cgroupArguments(run *generate.Run, pool string, mode configv1.CgroupMode) []string {
	arguments := slices.Clone(standingArguments(run, pool))
	if run.Release.BaseRole(pool) != pool {
		return arguments
	}
	ofOtherMode := mco.CgroupV1Arguments
	if mode == mco.CgroupModeV1 {
		ofOtherMode = run.Release.Kubelet.CgroupArguments[configv1.CgroupModeV2]
	}
	arguments = slices.DeleteFunc(arguments, func(argument string) bool { return slices.Contains(ofOtherMode, argument) })
	for _, argument := range run.Release.Kubelet.CgroupArguments[mode] {
		if !slices.Contains(arguments, argument) {
			arguments = append(arguments, argument)
		}
	}
	return arguments
}

// standingArguments are those of the cluster's own MachineConfig, or of a copy of it.
func standingArguments(run *generate.Run, pool string) []string {
	if arguments, known := run.Facts.CgroupArguments[pool]; known {
		return arguments
	}
	standing := run.Objects(decl.KindMachineConfig)
	if run.Facts.Stock != nil {
		standing = run.Facts.Stock.Generated
	}
	object := decl.Find(standing, decl.ConfigRef(NodeConfigName(pool)))
	if generate.ControllerVersion(object) == "" {
		return nil
	}
	config, err := generate.Unmarshal[mcfgv1.MachineConfig](object.JSON)
	if err != nil {
		return nil
	}
	return config.Spec.KernelArguments
}
