path: /etc/kubernetes/credential-providers/acr-credential-provider.yaml
mode: 0644
contents:
  inline: |
    apiVersion: kubelet.config.k8s.io/v1
    kind: CredentialProviderConfig
    providers:
      - name: acr-credential-provider
        apiVersion: credentialprovider.kubelet.k8s.io/v1
        defaultCacheDuration: 10m
        matchImages: ["*.azurecr.io", "*.azurecr.cn", "*.azurecr.us"]
