path: /etc/sysctl.d/inotify.conf
mode: 0644
contents:
  inline: |
    fs.inotify.max_user_instances = 8192
    fs.inotify.max_user_watches = 65536
