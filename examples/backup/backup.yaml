apiVersion: example.com/v1
kind: Backup
metadata:
  name: nightly
spec:
  image: localhost/busybox:1 # always there on the node of `evenkeel dev`
  command: [echo, backed up]
