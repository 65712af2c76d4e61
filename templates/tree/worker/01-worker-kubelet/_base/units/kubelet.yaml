name: kubelet.service
enabled: true
contents: |
  [Unit]
  Description=Kubelet
  Requires=crio.service kubelet-dependencies.target
  After=crio.service kubelet-dependencies.target

  [Service]
  Type=notify
  Restart=always
  RestartSec=10
  EnvironmentFile=/etc/os-release
  EnvironmentFile=/etc/node-sizing.env
  ExecStartPre=/usr/bin/mkdir -p /etc/kubernetes/manifests
  ExecStart=/usr/bin/kubelet \
    --config=/etc/kubernetes/kubelet.conf \
    --bootstrap-kubeconfig=/etc/kubernetes/kubeconfig \
    --kubeconfig=/var/lib/kubelet/kubeconfig \
    --container-runtime-endpoint=/var/run/crio/crio.sock \
    --node-labels=node-role.kubernetes.io/worker,node.openshift.io/os_id=${ID} \
    --node-ip=${KUBELET_NODE_IP} \
    --cloud-provider={{ cloudProvider . }} \
    {{- with credentialProviderConfigFlag . }}
    {{ . }} \
    {{- end }}
    --system-reserved=cpu=${SYSTEM_RESERVED_CPU},memory=${SYSTEM_RESERVED_MEMORY},ephemeral-storage=${SYSTEM_RESERVED_ES} \
    --v=${KUBELET_LOG_LEVEL}

  [Install]
  WantedBy=multi-user.target
