apiVersion: v1
kind: Namespace
metadata:
  name: project-name-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: project-name-controller
  namespace: project-name-system
spec:
  # One works, and the other stands by with warm caches.
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: project-name-controller }
  template:
    metadata:
      labels: { app.kubernetes.io/name: project-name-controller }
    spec:
      serviceAccountName: project-name-controller
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: { app.kubernetes.io/name: project-name-controller }
      containers:
        - name: controller
          image: controller
          # Keep the id as it is: replicas with different ids would both lead. It also names the Service of any webhooks.
          args: [--leader-elect, --leader-election-id=project-name-controller]
          ports:
            - { name: metrics, containerPort: 8080 }
            - { name: probes, containerPort: 8081 }
            - { name: webhooks, containerPort: 9443 }
          startupProbe:
            httpGet: { path: /healthz, port: probes }
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /healthz, port: probes }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: probes }
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: project-name-controller
  namespace: project-name-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: project-name-controller }
