name: kubelet-auto-node-size.service
enabled: true
contents: |
  [Unit]
  Description=Work out the resources reserved for the system
  Before=kubelet-dependencies.target

  [Service]
  Type=oneshot
  RemainAfterExit=yes
  ExecStart=/usr/local/sbin/dynamic-system-reserved-calc.sh

  [Install]
  RequiredBy=kubelet-dependencies.target
