path: /etc/systemd/system.conf.d/kubelet-cgroups.conf
mode: 0644
contents:
  inline: |
    [Manager]
    DefaultCPUAccounting=yes
    DefaultIOAccounting=yes
    DefaultMemoryAccounting=yes
