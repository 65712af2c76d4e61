path: /etc/crio/crio.conf.d/00-default
mode: 0644
contents:
  inline: |
    [crio.runtime]
    cgroup_manager = "systemd"
    default_runtime = "crun"
    {{- if .Release.Base.SetsUlimits }}
    default_ulimits = ["nofile=1048576"]
    {{- end }}
    log_level = "info"
    selinux = true

    [crio.image]
    global_auth_file = "/var/lib/kubelet/config.json"
    pause_image = "{{ .Images.infraImageKey }}"
    pause_image_auth_file = "/var/lib/kubelet/config.json"
    signature_policy_dir = "/etc/crio/policies"

    [crio.network]
    network_dir = "/etc/kubernetes/cni/net.d/"

    [crio.metrics]
    enable_metrics = true
    metrics_host = "127.0.0.1"
    metrics_port = 9537
