apiVersion: v1
kind: Secret
metadata:
  name: s3
stringData:
  accessKeyId: example
  secretAccessKey: only-for-this-machine
---
apiVersion: example.com/v1
kind: Bucket
metadata:
  name: photos
spec:
  credentials: s3
  versioning: true
