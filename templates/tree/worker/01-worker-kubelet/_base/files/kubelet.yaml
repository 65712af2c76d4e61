path: /etc/kubernetes/kubelet.conf
mode: 0644
contents:
  inline: |
    apiVersion: kubelet.config.k8s.io/v1beta1
    kind: KubeletConfiguration
    authentication:
      anonymous:
        enabled: false
      x509:
        clientCAFile: /etc/kubernetes/kubelet-ca.crt
    cgroupDriver: systemd
    cgroupRoot: /
    clusterDNS:
      - "{{ .ClusterDNSIP }}"
    clusterDomain: cluster.local
    containerLogMaxSize: 50Mi
    enableSystemLogQuery: true
    kubeAPIBurst: 100
    kubeAPIQPS: 50
    maxPods: 250
    {{- if .Release.Base.SetsSwap }}
    memorySwap:
      swapBehavior: NoSwap
    {{- end }}
    nodeStatusReportFrequency: 5m
    nodeStatusUpdateFrequency: 10s
    podPidsLimit: 4096
    protectKernelDefaults: true
    rotateCertificates: true
    serializeImagePulls: false
    serverTLSBootstrap: true
    staticPodPath: /etc/kubernetes/manifests
    systemCgroups: /system.slice
    {{- if .Release.Base.EnforcesSystemSlice }}
    systemReservedCgroup: /system.slice
    enforceNodeAllocatable: [pods, system-reserved-compressible]
    {{- end }}
    tlsMinVersion: {{ .TLSMinVersion }}
    tlsCipherSuites: [{{ join .TLSCipherSuites ", " }}]
