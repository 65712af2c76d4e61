# A custom pool does not inherit the worker's KubeletConfig, so this one
# selects both pools by a label that they share.
apiVersion: machineconfiguration.openshift.io/v1
kind: KubeletConfig
metadata:
  name: standard
spec:
  machineConfigPoolSelector:
    matchLabels:
      fleet.example.com/kubelet: standard
  kubeletConfig:
    maxPods: 300
    podPidsLimit: 8192
    containerLogMaxSize: 100Mi
