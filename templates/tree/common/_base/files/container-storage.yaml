path: /etc/containers/storage.conf
mode: 0644
contents:
  inline: |
    [storage]
    driver = "overlay"
    runroot = "/run/containers/storage"
    graphroot = "/var/lib/containers/storage"

    [storage.options]
    additionalimagestores = []
    pull_options = { enable_partial_images = "false", use_hard_links = "false", ostree_repos = "" }

    [storage.options.overlay]
    skip_mount_home = "true"
