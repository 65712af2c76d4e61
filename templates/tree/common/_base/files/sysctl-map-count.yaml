path: /etc/sysctl.d/vm-max-map.conf
mode: 0644
contents:
  inline: |
    vm.max_map_count = 262144
