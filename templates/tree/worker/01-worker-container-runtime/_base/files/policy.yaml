path: /etc/containers/policy.json
mode: 0644
contents:
  inline: |
    {
      "default": [{"type": "insecureAcceptAnything"}],
      "transports": {
        "docker-daemon": {"": [{"type": "insecureAcceptAnything"}]}
      }
    }
