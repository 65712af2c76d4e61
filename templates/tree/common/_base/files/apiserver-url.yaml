path: "{{ .Constants.APIServerURLFile }}"
mode: 0644
contents:
  inline: |
{{- with .Infra.Status.APIServerInternalURL }}
    KUBERNETES_SERVICE_HOST='{{ urlHost . }}'
    KUBERNETES_SERVICE_PORT='{{ urlPort . }}'
{{- end }}
