name: kubelet-dependencies.target
contents: |
  [Unit]
  Description=What must be up before the kubelet starts
  Wants=network-online.target crio.service
  After=network-online.target
