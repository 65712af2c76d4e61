path: /etc/mco/proxy.env
mode: 0600
contents:
  inline: |
    # The cluster's proxy, for the services that pull images.
{{- with .Proxy }}
{{- with .HTTPProxy }}
    HTTP_PROXY={{ . }}
{{- end }}
{{- with .HTTPSProxy }}
    HTTPS_PROXY={{ . }}
{{- end }}
{{- with .NoProxy }}
    NO_PROXY={{ . }}
{{- end }}
{{- end }}
