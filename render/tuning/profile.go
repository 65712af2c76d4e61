package tuning

import (
	"maps"
	"reflect"
	"strconv"
	"strings"

	"k8s.io/utils/cpuset"
	"k8s.io/utils/ptr"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/generate"
)

// The annotations of a PerformanceProfile.
const (
	// KubeletAnnotation holds kubelet settings as JSON.
	KubeletAnnotation = "kubeletconfig.experimental"

	profilePrefix          = "performance.openshift.io/"
	pauseAnnotation        = profilePrefix + "pause-reconcile"
	rpsAnnotation          = profilePrefix + "enable-rps"
	physicalRPSAnnotation  = profilePrefix + "enable-physical-dev-rps"
	execAffinityAnnotation = profilePrefix + "exec-cpu-affinity"
	draAnnotation          = profilePrefix + "dra-resource-management"
)

var knownAnnotations = []string{pauseAnnotation, rpsAnnotation, physicalRPSAnnotation, execAffinityAnnotation, draAnnotation}

// ReadsAnnotation says whether an annotation of a profile, a Tuned or a pool has a part in what is predicted.
func ReadsAnnotation(key string) bool {
	return strings.HasPrefix(key, profilePrefix) || key == KubeletAnnotation || key == mco.TunedDeferredAnnotation || key == HardwareAnnotation
}

// profile is a PerformanceProfile that has been read.
type profile struct {
	*decl.Object
	spec                                 profileSpec
	reserved, isolated, offlined, shared cpuset.CPUSet
	// pool is nil unless exactly one has the profile's nodes.
	pool *pool
	// refusals keep the operator from acting on it.
	refusals decl.Findings
	// idle says why the operator leaves its objects as they are, if it does.
	idle string
}

func readProfile(object *decl.Object) *profile {
	read, err := generate.Unmarshal[PerformanceProfile](object.JSON)
	p := &profile{Object: object, spec: read.Spec}
	if err != nil {
		p.refusals = decl.Findings{generate.Undecodable[PerformanceProfile](object, object.JSON, err)}
		return p
	}
	cpu := p.spec.CPU
	p.reserved, p.isolated = p.readCPUs("reserved", cpu.Reserved), p.readCPUs("isolated", cpu.Isolated)
	p.offlined, p.shared = p.readCPUs("offlined", ptr.Deref(cpu.Offlined, "")), p.readCPUs("shared", cpu.Shared)
	p.validate()
	return p
}

func (p *profile) configRef() decl.Ref { return decl.ConfigRef("50-performance-" + p.Name) }

func (p *profile) kubeletRef() decl.Ref {
	return decl.Ref{Kind: decl.KindKubeletConfig, Name: "performance-" + p.Name}
}

// generatedPrefix and a profile's name give that of its Tuned, and of the TuneD profile that others include.
const generatedPrefix = "openshift-node-performance-"

func (p *profile) tunedName() string { return generatedPrefix + p.Name }

// label gives the labels of the profile's MachineConfigs.
func (p *profile) label() map[string]string {
	if p.spec.MachineConfigLabel != nil {
		return p.spec.MachineConfigLabel
	}
	for key := range p.spec.NodeSelector {
		if _, role, hasRole := strings.Cut(key, "/"); hasRole && len(p.spec.NodeSelector) == 1 {
			return map[string]string{mco.RoleLabel: role}
		}
	}
	return nil
}

func (p *profile) isPaused() bool { return p.Annotations[pauseAnnotation] == "true" }

func (p *profile) isRealTime() bool { return ptr.Deref(p.spec.WorkloadHints.RealTime, true) }

func (p *profile) steersPackets(rules mco.Tuning) bool {
	switch p.Annotations[rpsAnnotation] {
	case "true", "enable":
		return true
	case "false", "disable":
		return false
	}
	return rules.RealTimeSteersPackets && p.isRealTime()
}

func (p *profile) leavesResourcesToDRA(rules mco.Tuning) bool {
	asked, _ := strconv.ParseBool(p.Annotations[draAnnotation]) // What does not parse is false.
	return asked && rules.HasDRA
}

// isLike says whether the operator reads the same in both. other may be nil.
func (p *profile) isLike(other *profile) bool {
	read := func(annotations map[string]string) map[string]string {
		kept := maps.Clone(annotations)
		maps.DeleteFunc(kept, func(key, _ string) bool { return !ReadsAnnotation(key) })
		return kept
	}
	return other != nil && reflect.DeepEqual(p.spec, other.spec) && maps.Equal(read(p.Annotations), read(other.Annotations))
}

// field names a place under the profile's spec.
func (p *profile) field(path ...string) Field {
	return Field{Object: p.Object, Path: append([]string{"spec"}, path...)}
}

func (p *profile) annotation(key string) Field {
	return Field{Object: p.Object, Path: []string{"metadata", "annotations", key}}
}
