apiVersion: v1
kind: Pod
metadata:
  name: web
  labels:
    example.com/ship-logs: 'true'
spec:
  containers:
    - name: web
      image: example.com/web:2.1
