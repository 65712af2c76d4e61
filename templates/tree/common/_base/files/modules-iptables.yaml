path: /etc/modules-load.d/iptables.conf
mode: 0644
contents:
  inline: |
    ip_tables
