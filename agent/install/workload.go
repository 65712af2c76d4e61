package install

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolsync/poolsync/agent/state"
)

const (
	port     = 8080
	portName = "http"
	cacheDir = "/var/cache/poolsync"
)

func (o Options) fixedSettings() []Setting {
	return []Setting{{"mode", string(cmp.Or(o.Mode, state.Alongside))}, {"namespace", o.Namespace}, {"listen", ":" + strconv.Itoa(port)}, {"cache-dir", cacheDir}}
}

func (o Options) args() []string {
	args := []string{"run"}
	for _, setting := range slices.Concat(o.fixedSettings(), o.Settings) {
		// The kubelet expands $(NAME) in arguments, and makes $ of $$.
		args = append(args, "--"+setting.Flag+"="+strings.ReplaceAll(setting.Value, "$", "$$"))
	}
	return args
}

func (o Options) servesTLS() bool {
	return slices.ContainsFunc(o.Settings, func(s Setting) bool { return s.Flag == "tls-cert-file" && s.Value != "" })
}

func (o Options) deployment() *appsv1.Deployment {
	return &appsv1.Deployment{
		TypeMeta:   typeMeta(appsv1.SchemeGroupVersion, "Deployment"),
		ObjectMeta: objectMeta(o.Namespace, Name),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(2)),
			Selector: selector(),
			Strategy: appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels()}, Spec: o.pod()},
		},
	}
}

func (o Options) pod() corev1.PodSpec {
	scratch := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	return corev1.PodSpec{
		ServiceAccountName: Name,
		// The Service would add variables that start with POOLSYNC_, as settings do.
		EnableServiceLinks: new(false),
		// No user is named, since OpenShift assigns one from the namespace's range.
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		// Only preferred, or a single-node cluster would never run the second replica.
		Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
				Weight:          100,
				PodAffinityTerm: corev1.PodAffinityTerm{LabelSelector: selector(), TopologyKey: corev1.LabelHostname},
			}},
		}},
		Containers: []corev1.Container{o.container()},
		Volumes: []corev1.Volume{
			{Name: "cache", VolumeSource: scratch},
			{Name: "tmp", VolumeSource: scratch},
			{Name: "credentials", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: CredentialsSecret, Optional: new(true)}}},
		},
	}
}

func (o Options) container() corev1.Container {
	return corev1.Container{
		Name:  Name,
		Image: o.Image,
		Args:  o.args(),
		Env:   []corev1.EnvVar{fromField("POOLSYNC_NODE_NAME", "spec.nodeName"), fromField("POD_NAME", "metadata.name")},
		EnvFrom: []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{
			LocalObjectReference: corev1.LocalObjectReference{Name: SettingsConfigMap}, Optional: new(true),
		}}},
		Ports:          []corev1.ContainerPort{{Name: portName, ContainerPort: port}},
		LivenessProbe:  o.probe("/healthz", 6),
		ReadinessProbe: o.probe("/readyz", 3),
		// There is no limit: memory follows the size of the repository.
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("20m"), corev1.ResourceMemory: resource.MustParse("160Mi"),
		}},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		VolumeMounts: []corev1.VolumeMount{
			{Name: "cache", MountPath: cacheDir},
			{Name: "tmp", MountPath: "/tmp"},
			{Name: "credentials", MountPath: CredentialsDir, ReadOnly: true},
		},
	}
}

func fromField(name, field string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: field}}}
}

func (o Options) probe(path string, failures int32) *corev1.Probe {
	get := &corev1.HTTPGetAction{Path: path, Port: intstr.FromString(portName)}
	if o.servesTLS() {
		get.Scheme = corev1.URISchemeHTTPS
	}
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, TimeoutSeconds: 5, FailureThreshold: failures}
}

func (o Options) service() *corev1.Service {
	return &corev1.Service{
		TypeMeta:   typeMeta(corev1.SchemeGroupVersion, "Service"),
		ObjectMeta: objectMeta(o.Namespace, Name),
		Spec: corev1.ServiceSpec{
			Selector: labels(),
			Ports:    []corev1.ServicePort{{Name: portName, Port: port, TargetPort: intstr.FromString(portName)}},
		},
	}
}

func (o Options) disruptionBudget() *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		TypeMeta:   typeMeta(policyv1.SchemeGroupVersion, "PodDisruptionBudget"),
		ObjectMeta: objectMeta(o.Namespace, Name),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:       selector(),
			MaxUnavailable: new(intstr.FromInt32(1)),
			// A broken agent must not block the drains of an upgrade.
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}
}

func selector() *metav1.LabelSelector { return &metav1.LabelSelector{MatchLabels: labels()} }
