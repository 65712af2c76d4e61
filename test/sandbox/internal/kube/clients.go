// Package kube holds what the stand-ins share: clients, caches, queues and the
// vocabulary of the node protocol.
package kube

import (
	"errors"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Object is any object of the API.
type Object interface {
	runtime.Object
	metav1.Object
}

// Clients reach one API server.
type Clients struct {
	Kube    kubernetes.Interface
	Dynamic dynamic.Interface

	Pools             *gentype.ClientWithList[*mcfgv1.MachineConfigPool, *mcfgv1.MachineConfigPoolList]
	MachineConfigs    *gentype.ClientWithList[*mcfgv1.MachineConfig, *mcfgv1.MachineConfigList]
	KubeletConfigs    *gentype.ClientWithList[*mcfgv1.KubeletConfig, *mcfgv1.KubeletConfigList]
	RuntimeConfigs    *gentype.ClientWithList[*mcfgv1.ContainerRuntimeConfig, *mcfgv1.ContainerRuntimeConfigList]
	ControllerConfigs *gentype.ClientWithList[*mcfgv1.ControllerConfig, *mcfgv1.ControllerConfigList]
	OSConfigs         *gentype.ClientWithList[*mcfgv1.MachineOSConfig, *mcfgv1.MachineOSConfigList]
	OSBuilds          *gentype.ClientWithList[*mcfgv1.MachineOSBuild, *mcfgv1.MachineOSBuildList]
}

// As gives a config whose writes are recorded under a field manager.
func As(config *rest.Config, manager string) *rest.Config {
	config = rest.CopyConfig(config)
	config.UserAgent = manager
	config.WarningHandler = rest.NoWarnings{}
	return config
}

// AsServiceAccount gives a config under which admission sees a service account. It keeps an administrator's rights.
func AsServiceAccount(config *rest.Config, namespace, name string) *rest.Config {
	config = rest.CopyConfig(config)
	config.Impersonate = rest.ImpersonationConfig{
		UserName: "system:serviceaccount:" + namespace + ":" + name,
		Groups:   []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:masters"},
	}
	return config
}

// IsRefusal says that admission or validation turned a write down.
func IsRefusal(err error) bool { return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) }

// MachineConfigurations is the resource that holds the node disruption policy.
var MachineConfigurations = operatorv1.GroupVersion.WithResource("machineconfigurations")

// Singleton is the name of each object of which a cluster has one.
const Singleton = "cluster"

// Typed converts an object of the dynamic client. Nil gives the zero value.
func Typed[T any](object *unstructured.Unstructured) *T {
	typed := new(T)
	if object != nil {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed) // The CRD has checked the types.
	}
	return typed
}

// NewClients makes clients that write as the given field manager.
func NewClients(config *rest.Config, manager string) (*Clients, error) {
	config = As(config, manager)
	scheme := runtime.NewScheme()
	if err := mcfgv1.Install(scheme); err != nil {
		return nil, err
	}
	group := rest.CopyConfig(config)
	group.APIPath, group.GroupVersion = "/apis", &mcfgv1.GroupVersion
	group.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()

	typed, typedErr := kubernetes.NewForConfig(config)
	untyped, untypedErr := dynamic.NewForConfig(config)
	client, groupErr := rest.RESTClientFor(group)
	if err := errors.Join(typedErr, untypedErr, groupErr); err != nil {
		return nil, err
	}
	return &Clients{
		Kube:              typed,
		Dynamic:           untyped,
		Pools:             resource[mcfgv1.MachineConfigPool, mcfgv1.MachineConfigPoolList](client, "machineconfigpools"),
		MachineConfigs:    resource[mcfgv1.MachineConfig, mcfgv1.MachineConfigList](client, "machineconfigs"),
		KubeletConfigs:    resource[mcfgv1.KubeletConfig, mcfgv1.KubeletConfigList](client, "kubeletconfigs"),
		RuntimeConfigs:    resource[mcfgv1.ContainerRuntimeConfig, mcfgv1.ContainerRuntimeConfigList](client, "containerruntimeconfigs"),
		ControllerConfigs: resource[mcfgv1.ControllerConfig, mcfgv1.ControllerConfigList](client, "controllerconfigs"),
		OSConfigs:         resource[mcfgv1.MachineOSConfig, mcfgv1.MachineOSConfigList](client, "machineosconfigs"),
		OSBuilds:          resource[mcfgv1.MachineOSBuild, mcfgv1.MachineOSBuildList](client, "machineosbuilds"),
	}, nil
}

func resource[T, L any, PT interface {
	*T
	Object
}, PL interface {
	*L
	runtime.Object
}](client rest.Interface, plural string) *gentype.ClientWithList[PT, PL] {
	return gentype.NewClientWithList(plural, client, metav1.ParameterCodec, "", func() PT { return new(T) }, func() PL { return new(L) })
}
