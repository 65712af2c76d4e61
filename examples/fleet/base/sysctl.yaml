# Routers accept many connections at once.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 60-infra-sysctl
  labels:
    machineconfiguration.openshift.io/role: infra
spec:
  config:
    ignition:
      version: 3.5.0
    storage:
      files:
        - path: /etc/sysctl.d/90-routers.conf
          mode: 0644
          overwrite: true
          contents:
            source: "data:,\
              net.core.somaxconn=8192%0A\
              net.core.netdev_max_backlog=16384%0A"
