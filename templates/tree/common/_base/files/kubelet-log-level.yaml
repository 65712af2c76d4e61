path: /etc/systemd/system/kubelet.service.d/20-logging.conf
mode: 0644
contents:
  inline: |
    [Service]
    Environment="KUBELET_LOG_LEVEL=2"
