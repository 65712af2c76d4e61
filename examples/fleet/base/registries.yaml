apiVersion: config.openshift.io/v1
kind: Image
metadata:
  name: cluster
spec:
  registrySources:
    blockedRegistries:
      - retired.example.com
---
apiVersion: config.openshift.io/v1
kind: ImageDigestMirrorSet
metadata:
  name: site-mirror
spec:
  imageDigestMirrors:
    - source: images.example.com/platform
      mirrors:
        - mirror.example.com/platform
