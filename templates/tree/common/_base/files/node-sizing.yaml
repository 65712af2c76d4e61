path: /etc/node-sizing-enabled.env
mode: 0644
contents:
  inline: |
    NODE_SIZING_ENABLED={{ if eq .Infra.Status.ControlPlaneTopology "External" }}{{ .Release.Base.SizesHostedWorkers }}{{ else }}{{ .Release.Base.SizesWorkers }}{{ end }}
    SYSTEM_RESERVED_MEMORY=1Gi
    SYSTEM_RESERVED_CPU=500m
    SYSTEM_RESERVED_ES=1Gi
