package e2e

import (
	"fmt"
	"strings"

	"github.com/vincent-petithory/dataurl"
)

type files = map[string]string

const chrony = "/etc/chrony.conf"

func machineConfig(name, role, path, contents string) string {
	return fmt.Sprintf(`apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: %s
  labels: {machineconfiguration.openshift.io/role: %s}
spec:
  config:
    ignition: {version: 3.5.0}
    storage:
      files:
      - path: %s
        mode: 0644
        contents: {source: "data:,%s"}
`, name, role, path, dataurl.EscapeString(contents))
}

// timeServer is the file that most tests change. It costs the workers a reboot.
func timeServer(host string) files {
	return files{"time.yaml": machineConfig("50-worker-time", "worker", chrony, "server "+host+"\n")}
}

const selectsWorkers = `machineConfigPoolSelector: {matchLabels: {pools.operator.machineconfiguration.openshift.io/worker: ""}}`

func kubeletConfig(name string, maxPods int) string {
	return fmt.Sprintf(`apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata: {name: %s}
spec:
  %s
  kubeletConfig: {maxPods: %d}
`, name, selectsWorkers, maxPods)
}

func runtimeConfig(logLevel string) string {
	return fmt.Sprintf(`apiVersion: machineconfiguration.openshift.io/v1
kind: ContainerRuntimeConfig
metadata: {name: runtime}
spec:
  %s
  containerRuntimeConfig: {logLevel: %s, overlaySize: 10240Mi}
`, selectsWorkers, logLevel)
}

func imageConfig(blocked string) string {
	return fmt.Sprintf(`apiVersion: config.openshift.io/v1
kind: Image
metadata: {name: cluster}
spec:
  registrySources: {blockedRegistries: [%s]}
`, blocked)
}

// fourKinds declares one object of each generator, and a plain MachineConfig. Each version differs in all four.
func fourKinds(version int) files {
	return with(timeServer(fmt.Sprintf("ntp%d.example.com", version)), files{
		"kubelet.yaml": kubeletConfig("pods", 300+version),
		"runtime.yaml": runtimeConfig([]string{"warn", "debug", "error"}[version%3]),
		"image.yaml":   imageConfig(fmt.Sprintf("blocked%d.example.com", version)),
	})
}

// annotations turns "canary", "1", … into a pool's policy.
func annotations(policy []string) string {
	var entries []string
	for i := 0; i < len(policy); i += 2 {
		entries = append(entries, fmt.Sprintf("poolsync.io/%s: %q", policy[i], policy[i+1]))
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

// partialPool lies over a built-in pool.
func partialPool(name, spec string, policy ...string) files {
	return files{"pool-" + name + ".yaml": fmt.Sprintf(`apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: %s, annotations: %s}
spec: {%s}
`, name, annotations(policy), spec)}
}

// customPool takes the nodes of a role.
func customPool(name, role string, policy ...string) files {
	return partialPool(name, fmt.Sprintf(`nodeSelector: {matchLabels: {node-role.kubernetes.io/%s: ""}},
  machineConfigSelector: {matchExpressions: [{key: machineconfiguration.openshift.io/role, operator: In, values: [worker, %s]}]}`, role, name), policy...)
}

func with(sets ...files) files {
	all := files{}
	for _, set := range sets {
		for path, contents := range set {
			all[path] = contents
		}
	}
	return all
}

// closedWindow opens for an hour on the 29th of February, which no test is likely to meet.
var closedWindow = []string{"window", "0 3 29 2 * for 1h"}
