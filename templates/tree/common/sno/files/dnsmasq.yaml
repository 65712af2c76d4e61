path: /etc/dnsmasq.conf
mode: 0644
contents:
  inline: |
    # A single node answers for the cluster's own names.
    user=dnsmasq
    group=dnsmasq
    conf-dir=/etc/dnsmasq.d,.rpmnew,.rpmsave,.rpmorig
