path: /etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt
mode: 0600
contents:
  inline: |2
{{ toString .AdditionalTrustBundle | indent 4 }}
