path: /etc/containers/registries.conf
mode: 0644
contents:
  inline: |
    unqualified-search-registries = ["registry.access.redhat.com", "docker.io"]
