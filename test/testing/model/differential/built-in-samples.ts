// Objects of the built-in kinds, as operators write them. Each call makes the same number of choices.
import type { Dice } from './dice.js'

export interface Sample {
  apiVersion: string
  kind: string
  /** How often it is chosen. Default: 1. */
  weight?: number
  /** For a kind of which the model knows the defaults but few other rules, or whose objects the server goes on to change. */
  dryRunsOnly?: boolean
  name?(scope: string): string
  body(d: Dice, scope: string): object
  status?(d: Dice): object
}

const time = (d: Dice) =>
  d.pick('2020-01-02T03:04:05Z', '2020-01-02T05:04:05+02:00', '2021-01-02T03:04:05.678Z')
const microTime = (d: Dice) =>
  d.mostly(d.pick('2020-01-02T03:04:05.000001Z', '2021-01-02T05:04:05.120000+02:00'), '2020-01-02T03:04:05Z')
const cpu = (d: Dice) =>
  d.mostly(d.pick<unknown>('100m', '0.1', 1, '1000m', 0.5, '1.5', '1e0', '0.0001', '0'), 'lots', '-1')
const bytes = (d: Dice) =>
  d.mostly(
    d.pick<unknown>('1Gi', '1024Mi', '0.5Gi', '1G', '1000M', 1e9, '1.1Ki', '12e6', '1500Mi', '+3k'),
    '1GB',
    '0',
  )
const selector = (d: Dice) =>
  d.mostly(
    { matchLabels: { app: 'a' } },
    { matchLabels: { app: 'b' } },
    {},
    { matchExpressions: [{ key: 'app', operator: 'Exists' }] },
    { matchExpressions: [{ key: 'app', operator: 'In' }] },
  )
const conditions = (d: Dice) =>
  d.some(
    ...['Ready', 'Other'].map((type) => ({
      type,
      status: d.pick('True', 'False'),
      reason: d.pick('One', 'Two'),
      lastTransitionTime: d.maybe(time(d)),
    })),
  )

const probe = (d: Dice) => ({
  ...d.pick<object>(
    { httpGet: { port: d.pick<unknown>(80, 'http'), path: d.maybe('/ok') } },
    { tcpSocket: { port: 80 } },
    { exec: { command: ['true'] } },
  ),
  periodSeconds: d.pick(undefined, 0, 5),
})

const container = (d: Dice, name: string) => ({
  name: d.mostly(name, 'Bad_Name'),
  image: d.mostly(
    d.pick('app', 'app:1', 'app:latest', 'host.example:5000/app', 'host.example:5000/app:2'),
    '',
  ),
  imagePullPolicy: d.mostly(d.maybe('Never', 0.2), 'Sometimes'),
  args: d.maybe(d.some('-a', '-b'), 0.3),
  env: d.maybe(
    d.some<object>(
      { name: 'A', value: d.pick('1', '2', '') },
      { name: 'B<&>', value: 'é' },
      {
        name: 'C',
        valueFrom: d.pick<object>(
          { fieldRef: { fieldPath: 'metadata.name' } },
          { secretKeyRef: { name: 's', key: 'k', optional: false } },
        ),
      },
    ),
  ),
  ports: d.maybe(
    d.some<object>(
      { containerPort: d.mostly(80, 70000), name: d.maybe('http') },
      { containerPort: 53, protocol: d.pick('UDP', 'TCP', undefined) },
    ),
  ),
  resources: d.maybe({
    requests: d.maybe({ cpu: cpu(d), memory: d.maybe(bytes(d)) }),
    limits: d.maybe({ cpu: d.mostly('2', '1m'), memory: d.maybe('2048Mi') }),
  }),
  volumeMounts: d.maybe(
    [
      {
        name: d.mostly('data', 'missing'),
        mountPath: d.pick('/a', '/b'),
        readOnly: d.pick(undefined, false, true),
      },
    ],
    0.3,
  ),
  readinessProbe: d.maybe(probe(d), 0.25),
  securityContext: d.maybe({ runAsUser: d.pick(0, 1000), privileged: d.maybe(false) }, 0.2),
})

const podSpec = (d: Dice, restartPolicy?: string) => ({
  containers: [container(d, 'main'), d.maybe(container(d, 'side'), 0.3)].filter(Boolean),
  initContainers: d.maybe([container(d, 'init')], 0.15),
  restartPolicy: d.mostly(restartPolicy, 'Never', 'Always'),
  volumes: [
    {
      name: 'data',
      ...d.pick<object>({}, { emptyDir: {} }, { configMap: { name: 'c' } }, { secret: { secretName: 's' } }),
    },
  ],
  nodeSelector: d.maybe({ disk: d.pick('ssd', 'hdd'), zone: d.maybe('a') }, 0.2),
  tolerations: d.maybe([{ key: 'k', operator: 'Exists' }], 0.2),
  serviceAccountName: d.maybe('default', 0.2),
  imagePullSecrets: d.maybe(d.some({ name: 'one' }, { name: 'two' }), 0.2),
  terminationGracePeriodSeconds: d.pick(undefined, undefined, 0, 5),
  // The server gives the token's volume a random name.
  automountServiceAccountToken: false,
})

const template = (d: Dice, restartPolicy?: string) => ({
  metadata: {
    labels: { app: 'a', tier: d.maybe('web', 0.3) },
    annotations: d.maybe({ hash: d.pick('1', '2') }, 0.3),
  },
  spec: podSpec(d, restartPolicy),
})

const workload = (d: Dice) => ({
  selector: selector(d),
  template: template(d),
  minReadySeconds: d.mostly(d.pick(undefined, 0, 5), -1),
})
const replicas = (d: Dice) => d.mostly(d.pick(undefined, 0, 1, 3), -1)
const counts = (d: Dice) => ({
  replicas: d.mostly(d.pick(2, 3), 0),
  readyReplicas: d.pick(undefined, 0, 2),
  observedGeneration: d.maybe(1),
  conditions: d.maybe(conditions(d)),
})

const claimSpec = (d: Dice) => ({
  accessModes: d.mostly(['ReadWriteOnce'], [], ['Often']),
  resources: { requests: { storage: bytes(d) } },
  storageClassName: d.pick(undefined, '', 'fast'),
})

const jobSpec = (d: Dice) => ({
  template: { ...template(d, d.pick('Never', 'OnFailure')), ...d.maybe({ metadata: undefined }, 0.4) },
  backoffLimit: d.mostly(d.pick(undefined, 0, 2), -1),
  parallelism: d.maybe(2, 0.3),
  completions: d.maybe(2, 0.3),
  suspend: d.pick(undefined, true, false),
  ttlSecondsAfterFinished: d.maybe(0, 0.3),
  activeDeadlineSeconds: d.maybe(60, 0.3),
})

const rules = (d: Dice) =>
  d.some<object>(
    { apiGroups: [''], resources: ['pods'], verbs: d.mostly(d.pick(['get'], ['get', 'list']), []) },
    { apiGroups: ['apps'], resources: ['*'], verbs: ['*'] },
  )

const binding = (d: Dice) => ({
  roleRef: {
    kind: 'ClusterRole',
    name: d.mostly('nothing', 'other'),
    apiGroup: d.maybe('rbac.authorization.k8s.io'),
  },
  subjects: d.maybe(
    d.some<object>(
      { kind: d.mostly('User', 'Robot'), name: 'someone' },
      { kind: 'ServiceAccount', name: 'a', namespace: 'b' },
    ),
  ),
})

// No request matches these rules, so nothing is ever called.
const webhooks = (d: Dice) => ({
  webhooks: d.some(
    ...['a', 'b'].map((name) => ({
      name: d.mostly(`${name}.hooks.example`, name),
      clientConfig: d.pick<object>(
        { service: { namespace: 'none', name: 'none' } },
        { service: { namespace: 'none', name: 'none', path: '/a', port: 8443 } },
      ),
      sideEffects: d.mostly('None', undefined),
      admissionReviewVersions: ['v1'],
      timeoutSeconds: d.mostly(d.maybe(5), 0),
      failurePolicy: d.maybe('Ignore'),
      rules: d.maybe([
        { operations: ['CREATE'], apiGroups: ['none.example'], apiVersions: ['v1'], resources: ['nothings'] },
      ]),
    })),
  ),
})

const backend = (d: Dice) => ({
  service: { name: d.pick('a', 'b'), port: d.pick<object>({ number: 80 }, { name: 'http' }) },
})

const servicePorts = (d: Dice) => [
  {
    name: d.mostly('http', undefined),
    port: d.mostly(80, 0),
    targetPort: d.pick<unknown>(undefined, 8080, 'http'),
  },
  ...d.some({ name: 'dns', port: 53, protocol: d.pick('UDP', undefined) }),
]

export const builtInSamples: Sample[] = [
  {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    weight: 3,
    body: (d) => ({
      data: d.maybe(
        {
          a: d.maybe(d.pick('1', '2', '')),
          'b.txt': d.maybe('ü\n'),
          [d.mostly('c', 'no key', '..')]: d.maybe('3'),
        },
        0.9,
      ),
      binaryData: d.maybe({ bin: d.mostly(d.pick('AAE=', 'AQ=='), '!') }, 0.2),
      immutable: d.maybe(d.pick(true, false), 0.1),
    }),
  },
  {
    apiVersion: 'v1',
    kind: 'Secret',
    weight: 2,
    body: (d) => ({
      type: d.mostly(d.maybe('Opaque'), 'kubernetes.io/tls', 'example.com/other'),
      data: d.maybe({ a: d.maybe(d.pick('MQ==', 'Mg==', '')), b: d.maybe('Mw==') }),
      stringData: d.maybe({ a: d.maybe(d.pick('1', 'ü')), c: d.maybe('4') }),
      immutable: d.maybe(true, 0.05),
      ...d.maybe(
        {
          type: 'kubernetes.io/dockerconfigjson',
          stringData: { '.dockerconfigjson': d.pick('{}', '[]', 'null', 'a') },
        },
        0.1,
      ),
    }),
  },
  {
    apiVersion: 'v1',
    kind: 'Service',
    weight: 4,
    body: (d) => ({
      spec: {
        ...d.pick<object>(
          {},
          { type: 'ClusterIP' },
          { clusterIP: 'None' },
          { type: 'NodePort' },
          { type: 'LoadBalancer', externalTrafficPolicy: d.maybe('Local') },
          { type: 'ExternalName', externalName: 'a.example' },
        ),
        selector: d.maybe({ app: d.pick('a', 'b'), tier: d.maybe('web') }, 0.8),
        ports: servicePorts(d),
        sessionAffinity: d.maybe('ClientIP', 0.2),
      },
    }),
    status: (d) => ({ loadBalancer: { ingress: d.maybe([{ hostname: 'a.example' }]) } }),
  },
  {
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    body: (d) => ({
      automountServiceAccountToken: d.pick(undefined, true, false),
      secrets: d.maybe(d.some({ name: 'a' }, { name: 'b' })),
      imagePullSecrets: d.maybe(d.some({ name: 'a' }, { name: 'b' })),
    }),
  },
  {
    apiVersion: 'v1',
    kind: 'Namespace',
    body: (d) => ({ spec: d.maybe({ finalizers: d.some('example.com/a') }, 0.3) }),
    status: (d) => ({ conditions: conditions(d) }),
  },
  {
    apiVersion: 'v1',
    kind: 'Pod',
    weight: 3,
    body: (d) => ({
      spec: {
        ...podSpec(d),
        nodeName: d.maybe('node', 0.4),
        activeDeadlineSeconds: d.pick(undefined, undefined, 50, 60),
      },
    }),
    status: (d) => ({
      phase: d.pick(undefined, 'Running', 'Succeeded'),
      podIP: d.maybe('10.1.0.1'),
      conditions: d.maybe(conditions(d)),
    }),
  },
  {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    body: (d) => ({ spec: { ...claimSpec(d), volumeName: d.maybe('volume', 0.3) } }),
    status: (d) => ({ phase: d.pick('Pending', 'Lost'), conditions: d.maybe(conditions(d)) }),
  },
  {
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    body: (d) => ({
      spec: {
        hard: {
          pods: d.maybe(d.pick<unknown>(1, '2')),
          'requests.cpu': d.maybe(cpu(d)),
          [d.mostly('limits.memory', 'luck')]: d.maybe(bytes(d)),
        },
        scopes: d.maybe(['NotTerminating'], 0.1),
      },
    }),
    status: (d) => ({ hard: { pods: '2' }, used: { pods: d.pick('0', '1') } }),
  },
  {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    weight: 6,
    body: (d) => ({
      spec: {
        ...workload(d),
        replicas: replicas(d),
        paused: d.maybe(d.pick(true, false), 0.2),
        strategy: d.maybe(
          d.pick<object>(
            { type: 'Recreate' },
            { rollingUpdate: { maxSurge: d.pick<unknown>(0, 1, '50%') } },
            { type: 'RollingUpdate' },
          ),
          0.3,
        ),
      },
    }),
    status: counts,
  },
  {
    apiVersion: 'apps/v1',
    kind: 'ReplicaSet',
    body: (d) => ({ spec: { ...workload(d), replicas: replicas(d) } }),
    status: counts,
  },
  {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    weight: 2,
    body: (d) => ({
      spec: {
        ...workload(d),
        replicas: replicas(d),
        serviceName: d.maybe('a', 0.8),
        podManagementPolicy: d.maybe('Parallel', 0.2),
        updateStrategy: d.maybe(
          d.pick<object>(
            { type: 'OnDelete' },
            { type: 'RollingUpdate' },
            { rollingUpdate: { partition: 1 } },
          ),
          0.3,
        ),
        volumeClaimTemplates: d.maybe(
          [
            {
              metadata: { name: 'disk' },
              spec: {
                accessModes: ['ReadWriteOnce'],
                // For the real server, another spelling of a quantity changes an atomic list. The model lacks that.
                resources: { requests: { storage: d.pick('1Gi', '1536Mi') } },
              },
            },
          ],
          0.4,
        ),
      },
    }),
    status: counts,
  },
  {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    body: (d) => ({ spec: { ...workload(d), updateStrategy: d.maybe({ type: 'OnDelete' }, 0.2) } }),
    status: (d) => ({ numberReady: d.pick(0, 1), desiredNumberScheduled: d.maybe(1) }),
  },
  {
    apiVersion: 'apps/v1',
    kind: 'ControllerRevision',
    body: (d) => ({ revision: d.mostly(d.pick(0, 1, 2), -1), data: { spec: { a: d.mostly(1, 2) } } }),
  },
  {
    apiVersion: 'batch/v1',
    kind: 'Job',
    weight: 3,
    body: (d) => ({ spec: jobSpec(d) }),
    status: (d) => ({
      active: d.pick(undefined, 0, 1),
      failed: d.pick(undefined, 1, 2),
      conditions: d.maybe(conditions(d)),
    }),
  },
  {
    apiVersion: 'batch/v1',
    kind: 'CronJob',
    body: (d) => ({
      spec: {
        schedule: d.mostly(d.pick('*/5 * * * *', '@daily', '0 1 * * MON-FRI'), '61 * * * *', 'often'),
        suspend: d.pick(undefined, true, false),
        concurrencyPolicy: d.maybe('Forbid'),
        jobTemplate: { spec: jobSpec(d) },
      },
    }),
    status: (d) => ({ lastScheduleTime: d.maybe(time(d)) }),
  },
  {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    body: (d) => ({
      spec: {
        ingressClassName: d.maybe('web'),
        defaultBackend: d.maybe(backend(d), 0.3),
        rules: [
          {
            host: d.mostly(d.maybe('a.example'), 'A_'),
            http: {
              paths: [
                {
                  path: d.mostly('/', 'a'),
                  pathType: d.mostly(d.pick('Prefix', 'Exact'), undefined),
                  backend: backend(d),
                },
              ],
            },
          },
        ],
      },
    }),
    status: (d) => ({ loadBalancer: { ingress: d.maybe([{ hostname: 'a.example' }]) } }),
  },
  {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    body: (d) => ({
      spec: {
        podSelector: d.maybe(selector(d)),
        ingress: d.maybe(d.some<object>({}, { ports: [{ port: d.mostly(80, 0) }] })),
        egress: d.maybe([{ to: [{ podSelector: {} }] }]),
        policyTypes: d.maybe(['Ingress'], 0.3),
      },
    }),
  },
  {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    body: (d) => ({
      spec: {
        selector: d.pick<object>(selector(d), { matchLabels: { tier: 'web' } }),
        [d.pick('minAvailable', 'maxUnavailable')]: d.mostly(d.pick<unknown>(0, 1, '50%'), '200%', 'half'),
      },
    }),
    status: (d) => ({ currentHealthy: d.pick(0, 1), expectedPods: d.maybe(1) }),
  },
  {
    apiVersion: 'autoscaling/v2',
    kind: 'HorizontalPodAutoscaler',
    body: (d) => ({
      spec: {
        scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: d.pick('a', 'b') },
        minReplicas: d.mostly(d.maybe(2), 9),
        maxReplicas: d.pick(3, 5),
        metrics: d.maybe([
          {
            type: 'Resource',
            resource: { name: 'memory', target: { type: 'Utilization', averageUtilization: 50 } },
          },
        ]),
        behavior: d.maybe({ scaleDown: { stabilizationWindowSeconds: d.pick(0, 60) } }, 0.3),
      },
    }),
    status: (d) => ({ desiredReplicas: d.pick(0, 2), currentReplicas: d.maybe(1) }),
  },
  {
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    body: (d) => ({
      spec: {
        holderIdentity: d.pick(undefined, '', 'a', 'b'),
        leaseDurationSeconds: d.mostly(d.maybe(15), 0),
        renewTime: d.maybe(microTime(d)),
        leaseTransitions: d.pick(undefined, 0, 1),
      },
    }),
  },
  {
    apiVersion: 'events.k8s.io/v1',
    kind: 'Event',
    body: (d) => ({
      eventTime: '2020-01-02T03:04:05.000001Z',
      type: d.mostly('Normal', 'Odd'),
      reason: d.mostly('Made', ''),
      action: 'Make',
      note: d.mostly('A note', 'x'.repeat(1025)),
      reportingController: 'example.com/controller',
      reportingInstance: 'one',
      regarding: { kind: 'Pod', name: 'a', namespace: 'default' },
      series: d.maybe({ count: d.mostly(d.pick(2, 3), 1), lastObservedTime: microTime(d) }),
    }),
  },
  {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'Role',
    body: (d) => ({ rules: d.maybe(rules(d), 0.9) }),
  },
  {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRole',
    body: (d) => ({ rules: d.maybe(rules(d), 0.9) }),
  },
  { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'RoleBinding', body: binding },
  { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRoleBinding', body: binding },
  { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingWebhookConfiguration', body: webhooks },
  { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'MutatingWebhookConfiguration', body: webhooks },
]
