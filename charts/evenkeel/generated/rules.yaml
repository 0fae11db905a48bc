# Written by scripts/chart.js. Change the controller, not this file.
lease:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
      - get
      - list
      - update
      - watch
agents:
  cluster: []
  watched:
    - apiGroups:
        - ""
      resources:
        - configmaps
        - persistentvolumeclaims
      verbs:
        - create
        - delete
        - get
        - list
        - patch
        - watch
    - apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - delete
        - get
        - list
        - patch
        - watch
    - apiGroups:
        - ""
      resources:
        - pods/log
        - secrets
      verbs:
        - get
    - apiGroups:
        - ""
      resources:
        - resourcequotas
      verbs:
        - list
        - watch
    - apiGroups:
        - agents.proompteng.ai
      resources:
        - agentproviders
        - agents
        - implementationspecs
      verbs:
        - get
        - list
        - patch
        - watch
    - apiGroups:
        - agents.proompteng.ai
      resources:
        - agentproviders/status
        - agentruns/status
        - agents/status
        - implementationspecs/status
      verbs:
        - patch
    - apiGroups:
        - agents.proompteng.ai
      resources:
        - agentruns
      verbs:
        - delete
        - get
        - list
        - patch
        - watch
    - apiGroups:
        - agents.proompteng.ai
      resources:
        - agentruns/finalizers
      verbs:
        - update
    - apiGroups:
        - apps
      resources:
        - controllerrevisions
      verbs:
        - create
        - delete
        - get
        - list
        - patch
    - apiGroups:
        - batch
      resources:
        - jobs
      verbs:
        - create
        - delete
        - get
        - list
        - patch
        - watch
    - apiGroups:
        - events.k8s.io
      resources:
        - events
      verbs:
        - create
        - get
        - list
        - patch
notebooks:
  cluster: []
  watched:
    - apiGroups:
        - ""
      resources:
        - configmaps
        - pods
      verbs:
        - create
        - delete
        - get
        - list
        - patch
        - watch
    - apiGroups:
        - ""
      resources:
        - pods/log
      verbs:
        - get
    - apiGroups:
        - ""
      resources:
        - resourcequotas
      verbs:
        - list
        - watch
    - apiGroups:
        - events.k8s.io
      resources:
        - events
      verbs:
        - create
        - get
        - list
        - patch
    - apiGroups:
        - mlops.mlops.dev
      resources:
        - notebookvalidationjobs
      verbs:
        - delete
        - get
        - list
        - patch
        - watch
    - apiGroups:
        - mlops.mlops.dev
      resources:
        - notebookvalidationjobs/finalizers
      verbs:
        - update
    - apiGroups:
        - mlops.mlops.dev
      resources:
        - notebookvalidationjobs/status
      verbs:
        - patch
    - apiGroups:
        - tekton.dev
      resources:
        - pipelineruns
      verbs:
        - create
        - delete
        - get
        - list
        - patch
        - watch
    - apiGroups:
        - tekton.dev
      resources:
        - taskruns
      verbs:
        - get
        - list
        - watch
