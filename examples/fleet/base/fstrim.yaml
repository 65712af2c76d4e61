# Thin-provisioned disks get back the space of deleted images.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 60-worker-trim-var
  labels:
    machineconfiguration.openshift.io/role: worker
spec:
  config:
    ignition:
      version: 3.5.0
    systemd:
      units:
        - name: trim-var.service
          contents: |
            [Unit]
            Description=Discard unused blocks of /var

            [Service]
            Type=oneshot
            ExecStart=/usr/sbin/fstrim /var
        - name: trim-var.timer
          enabled: true
          contents: |
            [Unit]
            Description=Discard unused blocks of /var every night

            [Timer]
            OnCalendar=daily
            RandomizedDelaySec=2h

            [Install]
            WantedBy=timers.target
