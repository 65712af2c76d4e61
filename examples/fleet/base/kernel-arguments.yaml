# Databases on the workers ask for huge pages themselves.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 70-worker-huge-pages
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  kernelArguments:
    - transparent_hugepage=madvise
