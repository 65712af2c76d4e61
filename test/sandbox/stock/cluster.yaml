apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: master
  labels:
    machineconfiguration.openshift.io/mco-built-in: ""
    pools.operator.machineconfiguration.openshift.io/master: ""
    operator.machineconfiguration.openshift.io/required-for-upgrade: ""
spec:
  machineConfigSelector:
    matchLabels:
      machineconfiguration.openshift.io/role: master
  nodeSelector:
    matchLabels:
      node-role.kubernetes.io/master: ""
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: worker
  labels:
    machineconfiguration.openshift.io/mco-built-in: ""
    pools.operator.machineconfiguration.openshift.io/worker: ""
spec:
  machineConfigSelector:
    matchLabels:
      machineconfiguration.openshift.io/role: worker
  nodeSelector:
    matchLabels:
      node-role.kubernetes.io/worker: ""
---
apiVersion: config.openshift.io/v1
kind: APIServer
metadata:
  name: cluster
spec: {}
---
apiVersion: config.openshift.io/v1
kind: Image
metadata:
  name: cluster
spec: {}
---
apiVersion: config.openshift.io/v1
kind: Node
metadata:
  name: cluster
spec: {}
---
apiVersion: config.openshift.io/v1
kind: Scheduler
metadata:
  name: cluster
spec:
  mastersSchedulable: false
---
apiVersion: operator.openshift.io/v1
kind: MachineConfiguration
metadata:
  name: cluster
spec:
  managementState: Managed
---
apiVersion: config.openshift.io/v1
kind: ClusterVersion
metadata:
  name: version
spec:
  clusterID: 5a1db0c5-0000-4000-8000-000000000000
status:
  observedGeneration: 1
  versionHash: stand-in
  availableUpdates: null
  desired:
    version: 4.22.0
    image: &release registry.example.com/sandbox/release@sha256:1111111111111111111111111111111111111111111111111111111111111111
  history:
    - state: Completed
      version: 4.22.0
      image: *release
      verified: true
      startedTime: "2026-01-01T00:00:00Z"
      completionTime: "2026-01-01T01:00:00Z"
---
apiVersion: config.openshift.io/v1
kind: ClusterOperator
metadata:
  name: machine-config
spec: {}
status:
  versions:
    - name: operator
      version: 4.22.0
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: machine-config-controller
  namespace: openshift-machine-config-operator
spec:
  replicas: 1
  selector:
    matchLabels:
      k8s-app: machine-config-controller
  template:
    metadata:
      labels:
        k8s-app: machine-config-controller
    spec:
      containers:
        - name: machine-config-controller
          image: registry.example.com/sandbox/stand-in
