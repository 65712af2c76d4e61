path: /etc/node-sizing-enabled.env
mode: 0644
contents:
  inline: |
    NODE_SIZING_ENABLED=false
    SYSTEM_RESERVED_MEMORY={{ if .Release.Base.TunesTwoNode }}1536Mi{{ else }}1Gi{{ end }}
    SYSTEM_RESERVED_CPU=500m
    SYSTEM_RESERVED_ES=1Gi
