package operator

import (
	"context"
	"crypto/sha256"
	"fmt"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolsync/poolsync/test/sandbox/internal/kube"
)

// Streams is the resource that lists the operating systems of a release, from 4.23.
var Streams = mcfgv1.GroupVersion.WithResource("osimagestreams")

// gates are those that change a render, each with the release that lists it and the one that turns it on.
var gates = []struct {
	name       configv1.FeatureGateName
	listed, on kube.Release
}{
	{"AdditionalStorageConfig", 23, 23},
	{"CRIOCredentialProviderConfig", 23, 23},
	{"IrreconcilableMachineConfig", 23, 23},
	{"NoRegistryClusterInstall", 23, 23},
	{"OSStreams", 21, 23},
	{"SigstoreImageVerification", 16, 20},
}

// Gates gives a FeatureGate's entry for a version, with the default feature set.
func Gates(version string) configv1.FeatureGateDetails {
	entry := configv1.FeatureGateDetails{Version: version, Enabled: []configv1.FeatureGateAttributes{}, Disabled: []configv1.FeatureGateAttributes{}}
	release := kube.ReleaseOf(version)
	for _, gate := range gates {
		if release >= gate.on {
			entry.Enabled = append(entry.Enabled, configv1.FeatureGateAttributes{Name: gate.name})
		} else if release >= gate.listed {
			entry.Disabled = append(entry.Disabled, configv1.FeatureGateAttributes{Name: gate.name})
		}
	}
	return entry
}

// Image makes up the reference of one of a version's images.
func Image(name, version string) string {
	return fmt.Sprintf("registry.example.com/sandbox/%s@sha256:%x", name, sha256.Sum256([]byte(name+version)))
}

// InstallExtras writes the objects that a cluster has from 4.23: its OS streams,
// of which an upgrade keeps the default, and an empty list of credential providers.
func InstallExtras(ctx context.Context, clients *kube.Clients, version string) error {
	if kube.ReleaseOf(version) < 23 {
		return nil
	}
	available := fmt.Sprintf(`[{"name":"rhel-9","osImage":%q,"osExtensionsImage":%q},{"name":"rhel-10","osImage":%q,"osExtensionsImage":%q}]`,
		Image("os", version), Image("extensions", version), Image("os-10", version), Image("extensions-10", version))
	patch := fmt.Appendf(nil, `{"status":{"availableStreams":%s}}`, available)
	_, err := clients.Dynamic.Resource(Streams).Patch(ctx, kube.Singleton, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: Name}, "status")
	if !apierrors.IsNotFound(err) {
		return err
	}
	return clients.Apply(ctx, Name, fmt.Sprintf(`
apiVersion: machineconfiguration.openshift.io/v1
kind: OSImageStream
metadata: {name: cluster}
spec: {defaultStream: rhel-9}
status: {defaultStream: rhel-9, availableStreams: %s}
---
apiVersion: config.openshift.io/v1
kind: CRIOCredentialProviderConfig
metadata: {name: cluster}
spec: {}`, available))
}
