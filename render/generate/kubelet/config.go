package kubelet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/imdario/mergo"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/poolsync/poolsync/internal/ignition"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/internal/memo"
	"github.com/poolsync/poolsync/render/generate"
	"github.com/poolsync/poolsync/render/merge/mcyaml"
)

const loggingFile = "/etc/systemd/system/kubelet.service.d/20-logging.conf"

var errCgroupsDiffer = errors.New("systemReservedCgroup and systemCgroups differ")

// start is a pool's configuration before any KubeletConfig.
type start struct {
	key     memo.Key
	config  *v1beta1.KubeletConfiguration
	content generate.Content
}

// startSettings is what a cluster adds to the base's kubelet.conf.
type startSettings struct {
	Gates          mco.Gates
	StatusInterval time.Duration
	TLS            *generate.TLSSettings
}

func decodeTemplate(text []byte, settings startSettings) (*v1beta1.KubeletConfiguration, error) {
	config := &v1beta1.KubeletConfiguration{}
	if err := yaml.Unmarshal(text, config); err != nil {
		return nil, err
	}
	if config.FeatureGates == nil {
		config.FeatureGates = map[string]bool{}
	}
	maps.Copy(config.FeatureGates, settings.Gates)
	config.NodeStatusUpdateFrequency.Duration = cmp.Or(settings.StatusInterval, config.NodeStatusUpdateFrequency.Duration)
	if settings.TLS != nil {
		config.TLSMinVersion, config.TLSCipherSuites = settings.TLS.MinVersion, settings.TLS.Ciphers
	}
	return config, nil
}

func encode(release *mco.Release, config *v1beta1.KubeletConfiguration) ([]byte, error) {
	config.APIVersion, config.Kind = v1beta1.SchemeGroupVersion.String(), "KubeletConfiguration"
	raw, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	known, _ := withoutUnknown(release, raw)
	return mcyaml.FromJSON(known)
}

// withoutUnknown takes the fields that a release lacks out of a configuration's JSON, and names
// them. One struct, the newest, thus serves all releases: no field was ever removed or retyped.
func withoutUnknown(release *mco.Release, raw []byte) (known []byte, dropped []string) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(raw, &fields); err != nil {
		return raw, nil // It is no mapping, which its decoder reports.
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if slices.ContainsFunc(release.Kubelet.UnknownFields, func(unknown string) bool { return strings.EqualFold(key, unknown) }) {
			dropped = append(dropped, key)
			delete(fields, key)
		}
	}
	known, _ = json.Marshal(fields) // Each value has just been read as JSON.
	return known, dropped
}

// decodeGiven reads spec.kubeletConfig. No API server checks that field, and
// the operator ignores unknown keys in it, and their case.
func decodeGiven(release *mco.Release, spec *mcfgv1.KubeletConfigSpec) (*v1beta1.KubeletConfiguration, error) {
	given := &v1beta1.KubeletConfiguration{}
	known, _ := withoutUnknown(release, givenJSON(spec))
	return given, json.Unmarshal(known, given)
}

func givenJSON(spec *mcfgv1.KubeletConfigSpec) []byte {
	if spec.KubeletConfig == nil || spec.KubeletConfig.Raw == nil {
		return []byte("{}")
	}
	return spec.KubeletConfig.Raw
}

// customise lays a KubeletConfig over config, which it changes.
func customise(run *generate.Run, config *v1beta1.KubeletConfiguration, spec *mcfgv1.KubeletConfigSpec) (generate.Content, error) {
	given, err := decodeGiven(run.Release, spec)
	if err != nil {
		return generate.Content{}, err
	}
	var files []igntypes.File
	if sizing := takeSizing(given, spec.AutoSizingReserved); sizing != nil {
		files = append(files, ignition.NewFile(generate.NodeSizing, sizing))
	}
	if spec.LogLevel != nil {
		files = append(files, ignition.NewFile(loggingFile, fmt.Appendf(nil, "[Service]\nEnvironment=\"KUBELET_LOG_LEVEL=%d\"\n", *spec.LogLevel)))
	}
	if spec.TLSSecurityProfile != nil {
		tls := generate.ResolveTLS(run.Release, spec.TLSSecurityProfile)
		config.TLSMinVersion, config.TLSCipherSuites = tls.MinVersion, tls.Ciphers
	}
	// The merge ignores zero values. This is the one that the operator looks for.
	if bytes.Contains(givenJSON(spec), []byte(`"protectKernelDefaults":false`)) {
		config.ProtectKernelDefaults = false
	}
	if err := mergo.Merge(config, given, mergo.WithOverride); err != nil {
		return generate.Content{}, err
	}
	if run.Release.Kubelet.SettlesCgroups {
		if err := settleCgroups(config, given); err != nil {
			return generate.Content{}, err
		}
	}
	text, err := encode(run.Release, config)
	return run.Files(append(files, ignition.NewFile(generate.KubeletConf, text))...), err
}

// takeSizing moves the reservations that the kubelet gets as flags out of given,
// and into the text of the sizing file. It gives nil if no file is due.
func takeSizing(given *v1beta1.KubeletConfiguration, automatic *bool) []byte {
	before := len(given.SystemReserved)
	take := func(resource, otherwise string) string {
		defer delete(given.SystemReserved, resource)
		return cmp.Or(given.SystemReserved[resource], otherwise)
	}
	memory, cpu, storage := take("memory", "1Gi"), take("cpu", "500m"), take("ephemeral-storage", "1Gi")
	if len(given.SystemReserved) < before {
		automatic = new(false)
	}
	if automatic == nil {
		return nil
	}
	return fmt.Appendf(nil, "NODE_SIZING_ENABLED=%t\nSYSTEM_RESERVED_MEMORY=%s\nSYSTEM_RESERVED_CPU=%s\nSYSTEM_RESERVED_ES=%s\n",
		*automatic, memory, cpu, storage)
}

func isSystemEnforcement(target string) bool {
	return target == "system-reserved" || target == "system-reserved-compressible"
}

// settleCgroups takes back the default enforcement of system reservations where
// the kubelet would refuse it beside the given values.
func settleCgroups(config, given *v1beta1.KubeletConfiguration) error {
	if len(given.EnforceNodeAllocatable) > 0 && !slices.ContainsFunc(given.EnforceNodeAllocatable, isSystemEnforcement) && given.SystemReservedCgroup == "" {
		config.SystemReservedCgroup = ""
	}
	if config.ReservedSystemCPUs != "" {
		config.SystemReservedCgroup = ""
		config.EnforceNodeAllocatable = slices.DeleteFunc(config.EnforceNodeAllocatable, isSystemEnforcement)
		if !slices.Contains(config.EnforceNodeAllocatable, "pods") {
			config.EnforceNodeAllocatable = slices.Insert(config.EnforceNodeAllocatable, 0, "pods")
		}
	}
	if cgroupsDiffer(config) {
		return errCgroupsDiffer
	}
	return nil
}

func cgroupsDiffer(config *v1beta1.KubeletConfiguration) bool {
	return config.SystemReservedCgroup != "" && config.SystemCgroups != "" && config.SystemReservedCgroup != config.SystemCgroups
}
