package check

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"
	"k8s.io/utils/ptr"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/document"
)

var evictionSignals = []string{
	"memory.available", "allocatableMemory.available", "pid.available", "nodefs.available", "nodefs.inodesFree",
	"imagefs.available", "imagefs.inodesFree", "containerfs.available", "containerfs.inodesFree",
}

// hugeExponent would keep the quantity parser busy for hours.
var hugeExponent = regexp.MustCompile(`[eE][-+]?\d{3}`)

func parseQuantity(text string) (resource.Quantity, bool) {
	if len(text) > 64 || hugeExponent.MatchString(text) {
		return resource.Quantity{}, false
	}
	quantity, err := resource.ParseQuantity(text)
	return quantity, err == nil && quantity.Sign() >= 0
}

func percentage(text string) (float64, bool) {
	number, ok := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(number, 32)
	return percent, ok && err == nil && percent >= 0 && percent <= 100
}

func isPercentage(text string) bool {
	_, ok := percentage(text)
	return ok
}

const quantityFix = "write a quantity such as 500Mi or 2Gi"

func (k *kubeletSubject) checkEviction() {
	for name, thresholds := range map[string]map[string]string{
		"evictionHard": k.EvictionHard, "evictionSoft": k.EvictionSoft,
		"evictionMinimumReclaim": k.EvictionMinimumReclaim, "evictionSoftGracePeriod": k.EvictionSoftGracePeriod,
	} {
		for signal, value := range thresholds {
			k.require(slices.Contains(evictionSignals, signal), "is not an eviction signal", decl.SuggestFix(signal, evictionSignals, "use one of "+strings.Join(evictionSignals, ", ")), name, signal)
			if name == "evictionSoftGracePeriod" {
				period, err := time.ParseDuration(value)
				k.require(err == nil && period >= 0, "is not a duration", "write one such as 1m30s", name, signal)
				continue
			}
			quantity, ok := parseQuantity(value)
			usableQuantity := ok && (quantity.Sign() > 0 || name == "evictionMinimumReclaim")
			k.require(isPercentage(value) || usableQuantity, "is neither a positive quantity nor a percentage", quantityFix+", or 0% to 100%", name, signal)
			if strings.HasSuffix(signal, ".available") && signal != "pid.available" {
				k.checkBytes(value, name, signal)
			} else {
				k.checkUnit(value, name, signal)
			}
			if percent, ok := percentage(value); ok && percent > 50 && percent < 100 && name != "evictionMinimumReclaim" {
				at := kubeletField.with(name, signal)
				k.report(decl.CodeKubeletValueOdd, at, document.FieldName(at)+" is what must stay free, so pods are evicted as soon as less than "+value+" is",
					fmt.Sprintf("did you mean %.4g%%?", 100-percent))
			}
		}
	}
	for signal, value := range k.EvictionSoft {
		off := value == "0%" || value == "100%"
		k.require(off || k.EvictionSoftGracePeriod[signal] != "" || !slices.Contains(evictionSignals, signal), "has no grace period", "add "+signal+" to evictionSoftGracePeriod", "evictionSoft", signal)
	}
}

// checkUnit catches 500m, which is half a byte.
func (k *kubeletSubject) checkUnit(value string, setting ...any) {
	if _, ok := parseQuantity(value); ok && strings.HasSuffix(value, "m") {
		at := kubeletField.with(setting...)
		k.report(decl.CodeKubeletValueOdd, at, document.FieldName(at)+" is "+value+", where m means thousandths of a byte", "did you mean "+strings.TrimSuffix(value, "m")+"Mi?")
	}
}

// checkBytes also catches 2048, which is two kibibytes.
func (k *kubeletSubject) checkBytes(value string, setting ...any) {
	k.checkUnit(value, setting...)
	if count, err := strconv.Atoi(value); err == nil && count > 0 && count < 1<<20 {
		at := kubeletField.with(setting...)
		k.report(decl.CodeKubeletValueOdd, at, document.FieldName(at)+" has no unit, so it means "+value+" bytes", "add one, such as Mi or Gi")
	}
}

func (k *kubeletSubject) checkReservations() {
	reservable := []string{"cpu", "memory", "ephemeral-storage", "pid"}
	for name, reserved := range map[string]map[string]string{"systemReserved": k.SystemReserved, "kubeReserved": k.KubeReserved} {
		for key, value := range reserved {
			k.require(slices.Contains(reservable, key), "cannot be reserved", decl.SuggestFix(key, reservable, "use one of "+strings.Join(reservable, ", ")), name, key)
			_, ok := parseQuantity(value)
			leftToNodeSizing := value == "" && name == "systemReserved"
			k.require(ok || leftToNodeSizing, fmt.Sprintf("(%.40q) is not a quantity", value), quantityFix, name, key)
			switch cores, _ := strconv.Atoi(value); {
			case key == "pid":
				k.checkUnit(value, name, key)
			case key != "cpu":
				k.checkBytes(value, name, key)
			case cores >= 100:
				at := kubeletField.with(name, key)
				k.report(decl.CodeKubeletValueOdd, at, document.FieldName(at)+" reserves "+value+" whole CPUs, and on a node with fewer the kubelet refuses to start", "did you mean "+value+"m?")
			}
		}
	}
	if size := k.ContainerLogMaxSize; size != "" {
		_, ok := parseQuantity(size)
		k.require(ok, fmt.Sprintf("(%.40q) is not a quantity", size), quantityFix, "containerLogMaxSize")
		k.checkBytes(size, "containerLogMaxSize")
	}
	for key, value := range k.QOSReserved {
		k.require(key == "memory" && isPercentage(value), "is not a percentage of memory", "write memory: 50%", "qosReserved", key)
	}
	if k.MaxPods > 0 && k.MaxPods < 10 {
		k.report(decl.CodeKubeletValueOdd, kubeletField.with("maxPods"), fmt.Sprintf("maxPods %d is too few for the cluster's own pods, which run on every node", k.MaxPods), "raise it; the default is 250")
	}
	if limit := ptr.Deref(k.PodPidsLimit, -1); limit > 0 && limit < 100 {
		k.report(decl.CodeKubeletValueOdd, kubeletField.with("podPidsLimit"), fmt.Sprintf("podPidsLimit %d counts threads too, and is too few for the cluster's own pods", limit), "use 1024 or more")
	}
}

// hugeCPUNumber would make the parser list billions of CPUs.
var hugeCPUNumber = regexp.MustCompile(`\d{6}`)

func (k *kubeletSubject) checkManagers() {
	if cpus := k.ReservedSystemCPUs; cpus != "" {
		ok := len(cpus) < 8192 && !hugeCPUNumber.MatchString(cpus)
		if ok {
			_, err := cpuset.Parse(cpus)
			ok = err == nil
		}
		k.require(ok, "is not a list of CPUs", "write one such as 0-3,8, without spaces", "reservedSystemCPUs")
		k.require(k.KubeReservedCgroup == "", "is given together with reservedSystemCPUs", "keep one of the two", "kubeReservedCgroup")
	}
	k.require(len(k.CPUManagerPolicyOptions) == 0 || cmp.Or(k.CPUManagerPolicy, "none") != "none", "needs cpuManagerPolicy: static", "set that policy, or remove the options", "cpuManagerPolicyOptions")
	for option, value := range k.CPUManagerPolicyOptions {
		_, err := strconv.ParseBool(value)
		k.require(err == nil, "is neither true nor false", `write "true" or "false"`, "cpuManagerPolicyOptions", option)
	}
	k.require(k.MemoryManagerPolicy != "Static" || len(k.ReservedMemory) > 0, "is Static, but reservedMemory is missing",
		"reserve, over the NUMA nodes, the sum of systemReserved, kubeReserved and the hard eviction threshold", "memoryManagerPolicy")

	type slot struct {
		node int32
		kind string
	}
	seen, total := map[slot]bool{}, resource.Quantity{}
	for i, reservation := range k.ReservedMemory {
		for kind, amount := range reservation.Limits {
			here := slot{reservation.NumaNode, string(kind)}
			k.require(kind == "memory" || strings.HasPrefix(here.kind, "hugepages-"), "is not a kind of memory", "use memory or hugepages-<size>", "reservedMemory", i, "limits", here.kind)
			k.require(!amount.IsZero() && !seen[here], "is zero, or is given twice for its NUMA node", "give each once, above zero", "reservedMemory", i, "limits", here.kind)
			seen[here] = true
			if kind == "memory" {
				total.Add(amount)
			}
		}
	}
	k.checkMemorySum(total)
}

// checkMemorySum runs only when the reservation does not depend on the node's size.
func (k *kubeletSubject) checkMemorySum(total resource.Quantity) {
	eviction := k.EvictionHard["memory.available"]
	if k.MemoryManagerPolicy != "Static" || len(k.ReservedMemory) == 0 || eviction == "" {
		return
	}
	var wanted resource.Quantity
	for _, part := range []string{k.SystemReserved["memory"], cmp.Or(k.KubeReserved["memory"], "0"), eviction} {
		quantity, ok := parseQuantity(part)
		if !ok {
			return
		}
		wanted.Add(quantity)
	}
	k.require(total.Cmp(wanted) == 0, "adds up to "+total.String()+", not to systemReserved, kubeReserved and the hard eviction threshold together",
		"reserve "+wanted.String()+" of memory in all", "reservedMemory")
}

func (k *kubeletSubject) checkEnforcement() {
	choices := []string{"pods", "system-reserved", "system-reserved-compressible", "kube-reserved", "kube-reserved-compressible", "none"}
	given := k.EnforceNodeAllocatable[:min(len(k.EnforceNodeAllocatable), 2*len(choices))] // more cannot all be right
	for i, value := range given {
		require := func(ok bool, fault, fix string) { k.require(ok, fault, fix, "enforceNodeAllocatable", i) }
		require(slices.Contains(choices, value), fmt.Sprintf("cannot be %.60q", value), decl.SuggestFix(value, choices, "use one of "+strings.Join(choices, ", ")))
		require(value != "none" || len(given) == 1, "is none, beside other values", "give none alone")
		require(!strings.HasPrefix(value, "kube-reserved") || k.KubeReservedCgroup != "", "needs kubeReservedCgroup", "set that too")
		require(!slices.Contains(given, value+"-compressible"), "is given together with its compressible form", "keep one of the two")
		require(slices.Index(given, value) == i, "is given twice", "list it once")
	}
}
