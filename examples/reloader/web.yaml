apiVersion: v1
kind: ConfigMap
metadata:
  name: web-settings
data:
  colour: blue
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    example.com/reload-on: web-settings
spec:
  replicas: 0
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: busybox
          envFrom:
            - configMapRef: { name: web-settings }
