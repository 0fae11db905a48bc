apiVersion: example.com/v1
kind: Volume
metadata:
  name: photos
spec:
  gigabytes: 50
