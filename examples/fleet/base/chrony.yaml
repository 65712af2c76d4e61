apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-master-chrony
  labels:
    machineconfiguration.openshift.io/role: master
spec:
  config:
    ignition:
      version: 3.5.0
    storage:
      files:
        - path: /etc/chrony.conf
          mode: 0644
          overwrite: true
          contents:
            source: "data:,\
              server%20ntp1.example.com%20iburst%0A\
              server%20ntp2.example.com%20iburst%0A\
              driftfile%20/var/lib/chrony/drift%0A\
              makestep%201.0%203%0A\
              rtcsync%0A"
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-worker-chrony
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  config:
    ignition:
      version: 3.5.0
    storage:
      files:
        - path: /etc/chrony.conf
          mode: 0644
          overwrite: true
          contents:
            source: "data:,\
              server%20ntp1.example.com%20iburst%0A\
              server%20ntp2.example.com%20iburst%0A\
              driftfile%20/var/lib/chrony/drift%0A\
              makestep%201.0%203%0A\
              rtcsync%0A"
