path: /usr/local/sbin/dynamic-system-reserved-calc.sh
mode: 0755
contents:
  inline: |
    #!/bin/bash
    # Writes what the kubelet keeps back for the system to /etc/node-sizing.env.
    set -euo pipefail
    source /etc/node-sizing-enabled.env

    # tiered AMOUNT SIZE:SHARE... sums a falling share of each next slice of AMOUNT.
    tiered() {
      echo "$@" | awk '{
        left = $1
        for (i = 2; i <= NF && left > 0; i++) {
          split($i, tier, ":")
          slice = left < tier[1] ? left : tier[1]
          sum += slice * tier[2]
          left -= slice
        }
        printf "%d", sum
      }'
    }

    if [[ $NODE_SIZING_ENABLED == true ]]; then
      mebibytes=$(awk '/^MemTotal:/ { printf "%d", $2 / 1024 }' /proc/meminfo)
      SYSTEM_RESERVED_MEMORY=$(tiered "$mebibytes" 4096:0.25 4096:0.2 8192:0.1 114688:0.06 1e12:0.02)Mi
      millicores=$(tiered "$(nproc)" 1:60 1e6:12)
      SYSTEM_RESERVED_CPU=$((millicores > 500 ? millicores : 500))m
    fi
    printf '%s\n' "SYSTEM_RESERVED_MEMORY=$SYSTEM_RESERVED_MEMORY" "SYSTEM_RESERVED_CPU=$SYSTEM_RESERVED_CPU" \
      "SYSTEM_RESERVED_ES=$SYSTEM_RESERVED_ES" >/etc/node-sizing.env
