path: /var/lib/kubelet/config.json
mode: 0600
contents:
  inline: |
{{ indent 4 .PullSecret }}
