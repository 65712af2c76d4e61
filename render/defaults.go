package render

import (
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolsync/poolsync/internal/decl"
	"github.com/poolsync/poolsync/internal/mco"
	"github.com/poolsync/poolsync/render/generate"
)

// noCertificates is a bundle with nothing in it. The API refuses an empty one.
var noCertificates = []byte("\n")

// defaultObjects gives the objects of a new cluster, sorted. An API server takes them as they are.
func defaultObjects(release *mco.Release) []*decl.Object {
	version := release.Name + ".0"
	objects := []*decl.Object{controllerConfig(version), featureGate(release.Gates, version), pool(mco.MasterPool), pool(mco.WorkerPool)}
	if release.Gates[mco.OSStreams] {
		objects = append(objects, osImageStream())
	}
	if release.Gates[mco.CredentialProviders] {
		objects = append(objects, generate.AsObject(&configv1.CRIOCredentialProviderConfig{
			TypeMeta: typeMeta(decl.KindCredentialProviderConfig), ObjectMeta: metav1.ObjectMeta{Name: mco.SingletonName},
			Spec: &configv1.CRIOCredentialProviderConfigSpec{},
		}))
	}
	return sortObjects(objects)
}

func osImageStream() *decl.Object {
	installed := mcfgv1.ImageDigestFormat(image("ocp-v4.0-art-dev"))
	next := mcfgv1.ImageDigestFormat(strings.ReplaceAll(string(installed), strings.Repeat("0", 64), strings.Repeat("1", 64)))
	return generate.AsObject(&mcfgv1.OSImageStream{
		TypeMeta: typeMeta(decl.KindOSImageStream), ObjectMeta: metav1.ObjectMeta{Name: mco.SingletonName},
		Spec: mcfgv1.OSImageStreamSpec{DefaultStream: "rhel-9"},
		Status: mcfgv1.OSImageStreamStatus{DefaultStream: "rhel-9", AvailableStreams: []mcfgv1.OSImageStreamSet{
			{Name: "rhel-9", OSImage: installed, OSExtensionsImage: installed}, {Name: "rhel-10", OSImage: next, OSExtensionsImage: next},
		}},
	})
}

func typeMeta(kind string) metav1.TypeMeta {
	known, _ := decl.KindNamed(kind)
	return metav1.TypeMeta{APIVersion: known.APIVersion(), Kind: kind}
}

// image names a repository that real releases use, since what an Image may block
// depends on it. The digest is a placeholder.
func image(repository string) string {
	return "quay.io/openshift-release-dev/" + repository + "@sha256:" + strings.Repeat("0", 64)
}

func controllerConfig(version string) *decl.Object {
	component := image("ocp-v4.0-art-dev")
	return generate.AsObject(&mcfgv1.ControllerConfig{
		TypeMeta:   typeMeta(decl.KindControllerConfig),
		ObjectMeta: metav1.ObjectMeta{Name: mco.ControllerConfigName, Annotations: map[string]string{mco.ReleaseVersionAnnotation: version}},
		Spec: mcfgv1.ControllerConfigSpec{
			ClusterDNSIP: "172.30.0.10", NetworkType: "OVNKubernetes", IPFamilies: mcfgv1.IPFamiliesIPv4,
			ReleaseImage: image("ocp-release"), BaseOSContainerImage: component, BaseOSExtensionsContainerImage: component,
			Images:                     map[string]string{"infraImageKey": component},
			PullSecret:                 &corev1.ObjectReference{Namespace: "openshift-config", Name: "pull-secret"},
			KubeAPIServerServingCAData: noCertificates, RootCAData: noCertificates,
			ImageRegistryBundleData: []mcfgv1.ImageRegistryBundle{}, ImageRegistryBundleUserData: []mcfgv1.ImageRegistryBundle{},
			DNS: &configv1.DNS{
				TypeMeta: metav1.TypeMeta{APIVersion: configv1.GroupVersion.String(), Kind: "DNS"},
				Spec:     configv1.DNSSpec{BaseDomain: "cluster.example.com"},
			},
			Infra: &configv1.Infrastructure{
				TypeMeta: metav1.TypeMeta{APIVersion: configv1.GroupVersion.String(), Kind: "Infrastructure"},
				Spec:     configv1.InfrastructureSpec{PlatformSpec: configv1.PlatformSpec{Type: configv1.NonePlatformType}},
				Status: configv1.InfrastructureStatus{
					APIServerInternalURL: "https://api-int.cluster.example.com:6443",
					ControlPlaneTopology: configv1.HighlyAvailableTopologyMode, InfrastructureTopology: configv1.HighlyAvailableTopologyMode,
					CPUPartitioning: configv1.CPUPartitioningNone,
					PlatformStatus:  &configv1.PlatformStatus{Type: configv1.NonePlatformType},
				},
			},
		},
	})
}

func featureGate(gates mco.Gates, version string) *decl.Object {
	return generate.AsObject(&configv1.FeatureGate{
		TypeMeta: typeMeta(decl.KindFeatureGate), ObjectMeta: metav1.ObjectMeta{Name: mco.SingletonName},
		Status: configv1.FeatureGateStatus{FeatureGates: []configv1.FeatureGateDetails{gates.Status(version)}},
	})
}

func pool(name string) *decl.Object {
	labels := map[string]string{mco.BuiltInLabel: "", mcfgv1.KubeletConfigRoleLabelPrefix + name: ""}
	if name == mco.MasterPool {
		labels[mco.RequiredForUpgradeLabel] = ""
	}
	return generate.AsObject(&mcfgv1.MachineConfigPool{
		TypeMeta: typeMeta(decl.KindPool), ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec: mcfgv1.MachineConfigPoolSpec{
			MachineConfigSelector: &metav1.LabelSelector{MatchLabels: map[string]string{mco.RoleLabel: name}},
			NodeSelector:          &metav1.LabelSelector{MatchLabels: map[string]string{"node-role.kubernetes.io/" + name: ""}},
		},
	})
}
