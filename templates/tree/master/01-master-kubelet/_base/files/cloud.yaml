path: /etc/kubernetes/cloud.conf
mode: 0644
contents:
  inline: |2
{{ indent 4 .CloudProviderConfig }}
