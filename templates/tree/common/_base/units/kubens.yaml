name: kubens.service
enabled: false
contents: |
  [Unit]
  Description=Keep a mount namespace for the kubelet and CRI-O
  Before=crio.service kubelet.service

  [Service]
  Type=oneshot
  RemainAfterExit=yes
  RuntimeDirectory=kubens
  ExecStartPre=/usr/bin/mount --bind --make-unbindable /run/kubens /run/kubens
  ExecStartPre=/usr/bin/touch /run/kubens/mnt
  ExecStart=/usr/bin/unshare --mount=/run/kubens/mnt --propagation slave /usr/bin/mount --make-rshared /
  ExecStop=/usr/bin/umount --recursive /run/kubens

  [Install]
  WantedBy=multi-user.target
