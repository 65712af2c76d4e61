# What the installer and the operator leave on a cluster for a render to read.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-config
---
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-machine-config-operator
---
apiVersion: machineconfiguration.openshift.io/v1
kind: ControllerConfig
metadata:
  name: machine-config-controller
  annotations:
    machineconfiguration.openshift.io/generated-by-version: v4.22.0-stand-in
    machineconfiguration.openshift.io/release-image-version: 4.22.0
spec:
  releaseImage: registry.example.com/sandbox/release@sha256:1111111111111111111111111111111111111111111111111111111111111111
  baseOSContainerImage: registry.example.com/sandbox/os@sha256:2222222222222222222222222222222222222222222222222222222222222222
  baseOSExtensionsContainerImage: registry.example.com/sandbox/extensions@sha256:3333333333333333333333333333333333333333333333333333333333333333
  images:
    infraImageKey: registry.example.com/sandbox/pause@sha256:4444444444444444444444444444444444444444444444444444444444444444
  pullSecret:
    namespace: openshift-config
    name: pull-secret
  clusterDNSIP: 172.30.0.10
  ipFamilies: IPv4
  networkType: OVNKubernetes
  network: null
  proxy: null
  additionalTrustBundle: null
  cloudProviderCAData: null
  cloudProviderConfig: ""
  kubeAPIServerServingCAData: c3RhbmQtaW4=
  rootCAData: c3RhbmQtaW4=
  dns:
    apiVersion: config.openshift.io/v1
    kind: DNS
    spec:
      baseDomain: sandbox.example.com
  infra:
    apiVersion: config.openshift.io/v1
    kind: Infrastructure
    spec: {}
    status:
      apiServerInternalURI: https://api-int.sandbox.example.com:6443
      controlPlaneTopology: HighlyAvailable
      infrastructureTopology: HighlyAvailable
      platformStatus:
        type: None
