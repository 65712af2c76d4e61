package crio

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/generate"
)

const (
	fewestPids = 20
	// logBuffer is what CRI-O reads at a time. A log's limit must exceed it.
	logBuffer = 8192
)

var (
	logLevels = []string{"fatal", "panic", "error", "warn", "info", "debug", "trace"}
	storePath = regexp.MustCompile(`^/[a-zA-Z0-9/._-]+$`)
)

// stores gives the lists of paths by the name of their field.
func (s settings) stores() map[string][]string {
	return map[string][]string{
		"additionalLayerStores": s.layerStores, "additionalImageStores": s.imageStores, "additionalArtifactStores": s.artifactStores,
	}
}

func check(object *decl.Object, given settings) decl.Findings {
	var findings decl.Findings
	refuse := func(what, fix string, field ...string) {
		field = append([]string{"spec", "containerRuntimeConfig"}, field...)
		findings = append(findings, object.Finding(decl.Error, decl.CodeRuntimeSetting, strings.Join(field, ".")+" "+what, fix, field...))
	}
	if limit := given.PidsLimit; limit != nil && *limit != 0 && *limit < fewestPids {
		refuse(fmt.Sprintf("is %d, which is too low", *limit), "use 20 or more, or 0", "pidsLimit")
	}
	if size := given.LogSizeMax; size != nil && size.Value() > 0 && size.Value() <= logBuffer {
		refuse(fmt.Sprintf("is %d bytes, which is too small", size.Value()), "use more than 8192 bytes, or a negative size for no limit", "logSizeMax")
	}
	if given.OverlaySize != nil && given.OverlaySize.Sign() < 0 {
		refuse("is negative", "use a size such as 10Gi, or 0", "overlaySize")
	}
	if given.LogLevel != "" && !slices.Contains(logLevels, given.LogLevel) {
		refuse(fmt.Sprintf("%.40q is not a log level", given.LogLevel), "use one of "+strings.Join(logLevels, ", "), "logLevel")
	}
	if runtime := given.DefaultRuntime; runtime != "" && runtime != "runc" && runtime != "crun" {
		refuse(fmt.Sprintf("%.40q is not a runtime", runtime), "use crun or runc", "defaultRuntime")
	}
	for field, paths := range given.stores() {
		for i, path := range paths {
			if !storePath.MatchString(path) || strings.Contains(path, "//") {
				refuse(fmt.Sprintf("%.200q is not a valid store path", path),
					"use an absolute path of letters, digits, dots, hyphens, underscores and single slashes", field, strconv.Itoa(i), "path")
			}
		}
	}
	return findings
}

func ignoredStores(run *generate.Run, object *decl.Object, given settings) decl.Findings {
	var findings decl.Findings
	for field, paths := range given.stores() {
		if len(paths) > 0 {
			findings = append(findings, run.GateIsOff(mco.AdditionalStores, object, "spec", "containerRuntimeConfig", field))
		}
	}
	return findings
}
