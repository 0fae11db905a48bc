apiVersion: example.com/v1alpha1
kind: Cache
metadata:
  name: sessions
spec:
  size: 3
---
apiVersion: example.com/v1
kind: Cache
metadata:
  name: pages
spec:
  replicas: 2
  zone: b
