path: /etc/kubernetes/credential-providers/gcr-credential-provider.yaml
mode: 0644
contents:
  inline: |
    apiVersion: kubelet.config.k8s.io/v1
    kind: CredentialProviderConfig
    providers:
      - name: gcr-credential-provider
        apiVersion: credentialprovider.kubelet.k8s.io/v1
        defaultCacheDuration: 1m
        matchImages: ["gcr.io", "*.gcr.io", "*.pkg.dev"]
