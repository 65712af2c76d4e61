// Package biginput makes a large, deterministic input for benchmarks.
//
// The pools are master, worker and custom ones. Each has its own MachineConfigs
// (two files, a unit, sometimes a kernel argument), a KubeletConfig and a
// ContainerRuntimeConfig. The cluster's own objects are included.
package biginput

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"
)

const (
	operator = "machineconfiguration.openshift.io"
	config   = "config.openshift.io"
)

// Files gives the input by file name: one file for the cluster and one for each
// pool, of JSON documents.
func Files(pools, configsPerPool int) map[string][]byte {
	files := map[string][]byte{"cluster.yaml": cluster()}
	for i := range pools {
		name := fmt.Sprintf("pool-%03d", i)
		if builtIn := []string{"master", "worker"}; i < len(builtIn) {
			name = builtIn[i]
		}
		files["pool-"+strings.TrimPrefix(name, "pool-")+".yaml"] = pool(name, i, configsPerPool)
	}
	return files
}

// FS is Files as a file system.
func FS(pools, configsPerPool int) fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, data := range Files(pools, configsPerPool) {
		fsys[name] = &fstest.MapFile{Data: data}
	}
	return fsys
}

// Write puts Files into a directory that exists.
func Write(dir string, pools, configsPerPool int) error {
	for name, data := range Files(pools, configsPerPool) {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// document writes one object. metadata and body are members of JSON objects.
func document(out *bytes.Buffer, group, kind, name, metadata, body string) {
	if metadata != "" {
		metadata = ", " + metadata
	}
	fmt.Fprintf(out, "---\n"+`{"apiVersion": "%s/v1", "kind": %q, "metadata": {"name": %q%s}, %s}`+"\n", group, kind, name, metadata, body)
}

func image(name string) string {
	return fmt.Sprintf("registry.example.com/ocp/%s@sha256:%x", name, sha256.Sum256([]byte(name)))
}

func gates(from, to int) string {
	var names []string
	for i := from; i < to; i++ {
		names = append(names, fmt.Sprintf(`{"name": "Gate%d"}`, i))
	}
	return strings.Join(names, ", ")
}

func cluster() []byte {
	var images []string
	for _, key := range []string{
		"infraImageKey", "machineConfigOperator", "kubeRbacProxyImage", "apiServerWatcherKey",
		"baremetalRuntimeCfgImage", "corednsImage", "haproxyImage", "keepalivedImage",
	} {
		images = append(images, fmt.Sprintf("%q: %q", key, image(strings.ToLower(key))))
	}
	var out bytes.Buffer
	document(&out, operator, "ControllerConfig", "machine-config-controller",
		`"annotations": {"`+operator+`/generated-by-version": "v0.0.0-was-not-built-properly", "`+operator+`/release-image-version": "0.0.1-snapshot"}`,
		fmt.Sprintf(`"spec": {"clusterDNSIP": "172.30.0.10", "networkType": "OVNKubernetes", "ipFamilies": "IPv4", `+
			`"releaseImage": %q, "baseOSContainerImage": %q, "baseOSExtensionsContainerImage": %q, "images": {%s}, `+
			`"pullSecret": {"namespace": "openshift-config", "name": "pull-secret"}, `+
			`"dns": {"apiVersion": "`+config+`/v1", "kind": "DNS", "spec": {"baseDomain": "lab.example.com"}}, `+
			`"infra": {"apiVersion": "`+config+`/v1", "kind": "Infrastructure", "spec": {}, "status": {`+
			`"apiServerInternalURI": "https://api-int.lab.example.com:6443", `+
			`"controlPlaneTopology": "HighlyAvailable", "platformStatus": {"type": "None"}}}}`,
			image("release"), image("os"), image("ext"), strings.Join(images, ", ")))
	document(&out, config, "FeatureGate", "cluster", "", `"spec": {}, "status": {"featureGates": [{"version": "0.0.1-snapshot", `+
		`"enabled": [`+gates(0, 40)+`], "disabled": [{"name": "OSStreams"}, `+gates(40, 100)+`]}]}`)
	document(&out, config, "Node", "cluster", "", `"spec": {}`)
	document(&out, config, "Image", "cluster", "", `"spec": {}`)
	return out.Bytes()
}

func pool(name string, index, configs int) []byte {
	ownLabel := fmt.Sprintf(`"pools.operator.%s/%s": ""`, operator, name)
	labels, roles := ownLabel, fmt.Sprintf(`"worker", %q`, name)
	if name == "master" || name == "worker" {
		labels, roles = ownLabel+`, "`+operator+`/mco-built-in": ""`, `"`+name+`"`
	}
	var out bytes.Buffer
	document(&out, operator, "MachineConfigPool", name, `"labels": {`+labels+`}`,
		`"spec": {"machineConfigSelector": {"matchExpressions": [{"key": "`+operator+`/role", "operator": "In", "values": [`+roles+`]}]}, `+
			`"nodeSelector": {"matchLabels": {"node-role.kubernetes.io/`+name+`": ""}}}`)
	for number := range configs {
		machineConfig(&out, name, number)
	}
	selector := `"machineConfigPoolSelector": {"matchLabels": {` + ownLabel + `}}`
	document(&out, operator, "KubeletConfig", name+"-kubelet", "",
		fmt.Sprintf(`"spec": {%s, "logLevel": 3, "kubeletConfig": {"maxPods": %d}}`, selector, 250+index))
	document(&out, operator, "ContainerRuntimeConfig", name+"-runtime", "",
		fmt.Sprintf(`"spec": {%s, "containerRuntimeConfig": {"pidsLimit": %d, "overlaySize": "20Gi"}}`, selector, 2048+index))
	return out.Bytes()
}

func machineConfig(out *bytes.Buffer, pool string, number int) {
	argument := ""
	if number%10 == 0 {
		argument = fmt.Sprintf(`"big.%s=%d"`, pool, number)
	}
	document(out, operator, "MachineConfig", fmt.Sprintf("50-%s-%03d", pool, number), `"labels": {"`+operator+`/role": "`+pool+`"}`,
		fmt.Sprintf(`"spec": {"config": {"ignition": {"version": "3.%d.0"}, "storage": {"files": [%s, %s]}, `+
			`"systemd": {"units": [{"name": "big-%s-%d.service", "enabled": true, "contents": %q}]}}, "kernelArguments": [%s]}`,
			2+number%4, file(pool, fmt.Sprintf("/etc/big/%s-%d.conf", pool, number)), file(pool, fmt.Sprintf("/etc/big/shared-%d.conf", number%5)),
			pool, number, "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n", argument))
}

func file(pool, path string) string {
	var text []byte
	for line := range 20 {
		digest := sha256.Sum256(fmt.Appendf(nil, "%s %s %d", pool, path, line))
		text = fmt.Appendf(text, "key%d = %x\n", line, digest[:20])
	}
	return fmt.Sprintf(`{"path": %q, "mode": 420, "contents": {"source": "data:;base64,%s"}}`, path, base64.StdEncoding.EncodeToString(text))
}
