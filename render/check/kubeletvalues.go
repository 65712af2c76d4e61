package check

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

func init() { onObject(decl.KindKubeletConfig, checkKubeletValues) }

// kubeletSubject is a KubeletConfig's own settings, with no default filled in.
type kubeletSubject struct {
	*subject
	kubeletv1.KubeletConfiguration
}

func checkKubeletValues(s *subject) {
	k := &kubeletSubject{subject: s}
	if !s.decodeField(kubeletField, &k.KubeletConfiguration) {
		return // the render says which field
	}
	for _, check := range []func(){
		k.checkRanges, k.checkChoices, k.checkImages, k.checkShutdown, k.checkSecurity, k.checkOthers,
		k.checkEviction, k.checkEvictionTogether, k.checkReservations, k.checkManagers, k.checkEnforcement,
	} {
		check()
	}
}

const kubeletRefuses = ": the kubelet refuses to start, and the node stays NotReady"

// require reports a setting, or a key of it, unless ok.
func (k *kubeletSubject) require(ok bool, fault, fix string, setting ...any) {
	if !ok {
		at := kubeletField.with(setting...)
		k.report(decl.CodeKubeletValue, at, document.FieldName(at)+" "+fault+kubeletRefuses, fix)
	}
}

func (k *kubeletSubject) checkRanges() {
	const unbounded = 1<<31 - 1
	// Zero passes for those that take it to mean the default.
	for _, r := range []struct {
		name             string
		value, low, high int32
	}{
		{"maxPods", k.MaxPods, 0, unbounded},
		{"podsPerCore", k.PodsPerCore, 0, unbounded},
		{"port", k.Port, 0, 65535},
		{"readOnlyPort", k.ReadOnlyPort, 0, 65535},
		{"healthzPort", ptr.Deref(k.HealthzPort, 0), 0, 65535},
		{"oomScoreAdj", ptr.Deref(k.OOMScoreAdj, 0), -1000, 1000},
		{"eventBurst", k.EventBurst, 0, unbounded},
		{"eventRecordQPS", ptr.Deref(k.EventRecordQPS, 0), 0, unbounded},
		{"kubeAPIBurst", k.KubeAPIBurst, 0, unbounded},
		{"kubeAPIQPS", ptr.Deref(k.KubeAPIQPS, 0), 0, unbounded},
		{"registryBurst", k.RegistryBurst, 0, unbounded},
		{"registryPullQPS", ptr.Deref(k.RegistryPullQPS, 0), 0, unbounded},
		{"nodeLeaseDurationSeconds", k.NodeLeaseDurationSeconds, 0, unbounded},
		{"nodeStatusMaxImages", ptr.Deref(k.NodeStatusMaxImages, 0), -1, unbounded},
		{"imageGCHighThresholdPercent", ptr.Deref(k.ImageGCHighThresholdPercent, 0), 0, 100},
		{"imageGCLowThresholdPercent", ptr.Deref(k.ImageGCLowThresholdPercent, 0), 0, 100},
		{"iptablesDropBit", ptr.Deref(k.IPTablesDropBit, 0), 0, 31},
		{"iptablesMasqueradeBit", ptr.Deref(k.IPTablesMasqueradeBit, 0), 0, 31},
		{"containerLogMaxFiles", ptr.Deref(k.ContainerLogMaxFiles, 2), 2, unbounded},
		{"containerLogMaxWorkers", ptr.Deref(k.ContainerLogMaxWorkers, 1), 1, unbounded},
		{"maxParallelImagePulls", ptr.Deref(k.MaxParallelImagePulls, 1), 1, unbounded},
		{"maxOpenFiles", int32(max(min(k.MaxOpenFiles, 0), -1)), 0, unbounded},
	} {
		fix := fmt.Sprintf("use %d to %d", r.low, r.high)
		if r.high == unbounded {
			fix = fmt.Sprintf("use %d or more", r.low)
		}
		k.require(r.low <= r.value && r.value <= r.high, "is out of range", fix, r.name)
	}
	within := func(d *metav1.Duration, low, high time.Duration) bool {
		return d == nil || (low <= d.Duration && d.Duration <= high)
	}
	k.require(within(k.CPUCFSQuotaPeriod, time.Millisecond, time.Second), "is out of range", "use 1ms to 1s", "cpuCFSQuotaPeriod")
	k.require(within(k.ContainerLogMonitorInterval, 3*time.Second, 1<<62), "is too short", "use 3s or more", "containerLogMonitorInterval")
	k.require(within(k.CrashLoopBackOff.MaxContainerRestartPeriod, time.Second, 300*time.Second), "is out of range", "use 1s to 300s", "crashLoopBackOff", "maxContainerRestartPeriod")
	factor := ptr.Deref(k.MemoryThrottlingFactor, 1)
	k.require(factor > 0 && factor <= 1, "is out of range", "use more than 0 and at most 1", "memoryThrottlingFactor")
}

func (k *kubeletSubject) checkChoices() {
	choose := func(value, choices string, setting ...any) {
		allowed := strings.Fields(choices)
		k.require(value == "" || slices.Contains(allowed, value), fmt.Sprintf("cannot be %.60q", value), decl.SuggestFix(value, allowed, "use one of "+strings.Join(allowed, ", ")), setting...)
	}
	choose(k.CPUManagerPolicy, "none static", "cpuManagerPolicy")
	choose(k.MemoryManagerPolicy, "None Static", "memoryManagerPolicy")
	choose(k.TopologyManagerPolicy, "none best-effort restricted single-numa-node", "topologyManagerPolicy")
	choose(k.TopologyManagerScope, "container pod", "topologyManagerScope")
	choose(k.HairpinMode, "promiscuous-bridge hairpin-veth none", "hairpinMode")
	choose(string(k.ConfigMapAndSecretChangeDetectionStrategy), "Get Cache Watch", "configMapAndSecretChangeDetectionStrategy")
	choose(string(k.Authorization.Mode), "Webhook AlwaysAllow", "authorization", "mode")
	choose(k.TLSMinVersion, "VersionTLS10 VersionTLS11 VersionTLS12 VersionTLS13", "tlsMinVersion")
	choose(k.Logging.Format, "text json", "logging", "format")
	choose(string(k.ImagePullCredentialsVerificationPolicy), "NeverVerify NeverVerifyPreloadedImages NeverVerifyAllowlistedImages AlwaysVerify", "imagePullCredentialsVerificationPolicy")
	for i, taint := range k.RegisterWithTaints {
		choose(string(taint.Effect), "NoSchedule PreferNoSchedule NoExecute", "registerWithTaints", i, "effect")
		k.require(len(content.IsLabelKey(taint.Key))+len(content.IsLabelValue(taint.Value)) == 0, "is not a valid taint", "write its key and value as those of a label", "registerWithTaints", i)
	}
	for _, option := range slices.Sorted(maps.Keys(k.CPUManagerPolicyOptions)) {
		choose(option, "full-pcpus-only distribute-cpus-across-numa align-by-socket distribute-cpus-across-cores strict-cpu-reservation prefer-align-cpus-by-uncorecache", "cpuManagerPolicyOptions", option)
	}
	for _, option := range slices.Sorted(maps.Keys(k.TopologyManagerPolicyOptions)) {
		choose(option, "prefer-closest-numa-nodes max-allowable-numa-nodes", "topologyManagerPolicyOptions", option)
	}
}

func (k *kubeletSubject) checkImages() {
	high, low := ptr.Deref(k.ImageGCHighThresholdPercent, 85), ptr.Deref(k.ImageGCLowThresholdPercent, 80)
	if k.ImageGCLowThresholdPercent != nil {
		k.require(low < high || low > 100, fmt.Sprintf("(%d) is not below imageGCHighThresholdPercent (%d)", low, high), "make the low threshold the smaller one", "imageGCLowThresholdPercent")
	} else {
		k.require(low < high || high < 0, fmt.Sprintf("(%d) is not above imageGCLowThresholdPercent (80 by default)", high), "set a smaller imageGCLowThresholdPercent too", "imageGCHighThresholdPercent")
	}
	oldest, youngest := k.ImageMaximumGCAge.Duration, cmp.Or(k.ImageMinimumGCAge.Duration, 2*time.Minute)
	k.require(youngest >= 0, "is negative", "use a positive duration", "imageMinimumGCAge")
	k.require(oldest == 0 || oldest > youngest, "is not above imageMinimumGCAge ("+youngest.String()+")", "make it longer", "imageMaximumGCAge")
	k.require(!ptr.Deref(k.SerializeImagePulls, false) || ptr.Deref(k.MaxParallelImagePulls, 1) <= 1, "is above 1 while serializeImagePulls is true", "remove one of the two", "maxParallelImagePulls")
}

func (k *kubeletSubject) checkShutdown() {
	all, critical := k.ShutdownGracePeriod.Duration, k.ShutdownGracePeriodCriticalPods.Duration
	k.require(all == 0 || all >= time.Second, "is below one second", "use 0 or at least 1s", "shutdownGracePeriod")
	k.require(critical == 0 || critical >= time.Second, "is below one second", "use 0 or at least 1s", "shutdownGracePeriodCriticalPods")
	k.require(critical <= max(all, 0), "is longer than shutdownGracePeriod, of which it is a part", "raise shutdownGracePeriod", "shutdownGracePeriodCriticalPods")
	noPlainPeriod := all == 0 && critical == 0
	k.require(len(k.ShutdownGracePeriodByPodPriority) == 0 || noPlainPeriod, "is given together with shutdownGracePeriod", "keep one of the two", "shutdownGracePeriodByPodPriority")
}

// namespacedSysctl matches the names and patterns that a pod can be allowed to set.
var namespacedSysctl = regexp.MustCompile(`^(kernel[./](shm|msg)[a-z_]*\*?|kernel[./](sem|domainname)\*?|(net|fs[./]mqueue)[./][a-z0-9_./-]*\*?)$`)

func (k *kubeletSubject) checkSecurity() {
	for i, name := range k.AllowedUnsafeSysctls {
		k.require(namespacedSysctl.MatchString(name), fmt.Sprintf("(%.80q) is not a namespaced sysctl", name),
			"allow only kernel.shm*, kernel.msg*, kernel.sem, fs.mqueue.* and net.*; set others in /etc/sysctl.d", "allowedUnsafeSysctls", i)
	}
	ciphers := []string{"TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305"}
	for _, suite := range append(tls.CipherSuites(), tls.InsecureCipherSuites()...) {
		ciphers = append(ciphers, suite.Name)
	}
	for i, name := range k.TLSCipherSuites {
		k.require(slices.Contains(ciphers, name), fmt.Sprintf("(%.80q) is not a cipher suite that Go knows", name),
			decl.SuggestFix(name, ciphers, "use the IANA name, or spec.tlsSecurityProfile"), "tlsCipherSuites", i)
	}
}

func (k *kubeletSubject) checkOthers() {
	k.require(!k.RunOnce, "is no longer supported", "remove it", "runOnce")
	k.require(k.Address == "" || net.ParseIP(k.Address) != nil, "is not an IP address", "remove it", "address")
	cleanLogsDir := path.IsAbs(k.PodLogsDir) && path.Clean(k.PodLogsDir) == k.PodLogsDir
	k.require(k.PodLogsDir == "" || cleanLogsDir, "is not a clean absolute path", "write it as /var/log/pods is", "podLogsDir")
	k.require(!ptr.Deref(k.EnableSystemLogQuery, false) || ptr.Deref(k.EnableSystemLogHandler, true), "needs enableSystemLogHandler", "turn that on too", "enableSystemLogQuery")
	if k.UserNamespaces != nil && k.UserNamespaces.IDsPerPod != nil {
		ids := *k.UserNamespaces.IDsPerPod
		k.require(ids > 0 && ids%65536 == 0 && ids < 1<<32, "is not a multiple of 65536 below 2^32", "use such a number", "userNamespaces", "idsPerPod")
	}
	k.require(k.SyncFrequency.Duration >= 0, "is negative", "use a positive duration", "syncFrequency")
}
