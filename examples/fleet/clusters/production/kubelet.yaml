apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata:
  name: standard
spec:
  kubeletConfig:
    maxPods: 400
