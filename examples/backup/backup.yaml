apiVersion: example.com/v1
kind: Backup
metadata:
  name: nightly
spec:
  command: [echo, backed up]
