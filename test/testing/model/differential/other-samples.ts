// Valid objects of further kinds, and rarer fields of a pod, to compare their defaults.
import type { Sample } from './built-in-samples.js'
import type { Dice } from './dice.js'

const sample = (apiVersion: string, kind: string, body: Sample['body']): Sample => ({
  apiVersion,
  kind,
  body,
  dryRunsOnly: true,
  weight: 0.25,
})

const richPod = (d: Dice) => ({
  automountServiceAccountToken: false,
  hostNetwork: d.maybe(true),
  serviceAccount: d.maybe('default'),
  affinity: d.maybe({
    podAntiAffinity: {
      preferredDuringSchedulingIgnoredDuringExecution: [
        { weight: 1, podAffinityTerm: { topologyKey: 'zone', labelSelector: {} } },
      ],
    },
  }),
  topologySpreadConstraints: d.maybe([
    { maxSkew: 1, topologyKey: 'zone', whenUnsatisfiable: 'DoNotSchedule' },
  ]),
  schedulingGates: d.maybe([{ name: 'gate' }]),
  securityContext: d.maybe({ runAsNonRoot: false, fsGroup: 0, seccompProfile: { type: 'RuntimeDefault' } }),
  initContainers: d.maybe([
    { name: 'side', image: 'app', restartPolicy: 'Always', startupProbe: { grpc: { port: 1 } } },
  ]),
  containers: [
    {
      name: 'main',
      image: d.pick(
        'app',
        'APP',
        `app@sha256:${'0'.repeat(64)}`,
        `app:latest@sha256:${'0'.repeat(64)}`,
        'localhost:5000/a/b',
      ),
      ports: d.maybe([{ containerPort: 80 }]),
      lifecycle: d.maybe({ preStop: d.pick<object>({ httpGet: { port: 80 } }, { sleep: { seconds: 1 } }) }),
      env: d.maybe([{ name: 'A', valueFrom: { resourceFieldRef: { resource: 'limits.cpu' } } }]),
      envFrom: d.maybe([{ configMapRef: { name: 'a' } }]),
      resources: d.maybe({
        limits: {
          cpu: d.pick(
            '1',
            '1.0',
            '01',
            '1.',
            '.5',
            '1500m',
            '1.500',
            '1e3',
            '1E-3',
            '0.1m',
            '5e-1',
            '1k',
            '1000',
            '1000000u',
          ),
          memory: d.pick(
            '1Ki',
            '1.5Ki',
            '8Mi',
            '1024Ki',
            '1023Ki',
            '0.5Ki',
            '01Gi',
            '7Ti',
            '9Ei',
            '1e18',
            '1.5G',
            '100M',
            '1234567',
          ),
        },
      }),
    },
  ],
  volumes: d.some<object>(
    { name: 'a', hostPath: { path: '/a' } },
    { name: 'b', projected: { sources: [{ serviceAccountToken: { path: 't' } }] } },
    { name: 'c', downwardAPI: { items: [{ path: 'n', fieldRef: { fieldPath: 'metadata.name' } }] } },
    { name: 'd', emptyDir: { sizeLimit: '1024Mi' } },
    {
      name: 'e',
      ephemeral: {
        volumeClaimTemplate: {
          spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
        },
      },
    },
  ),
})

export const otherSamples: Sample[] = [
  { ...sample('v1', 'Pod', (d) => ({ spec: richPod(d) })), weight: 1 },
  sample('v1', 'PodTemplate', (d) => ({ template: { spec: richPod(d) } })),
  sample('v1', 'ReplicationController', (d) => ({
    spec: { replicas: d.maybe(0), template: { metadata: { labels: { a: 'b' } }, spec: richPod(d) } },
  })),
  sample('v1', 'Endpoints', (d) => ({
    subsets: d.maybe([{ addresses: [{ ip: '10.1.0.1' }], ports: [{ port: 80 }] }]),
  })),
  sample('v1', 'LimitRange', (d) => ({
    spec: {
      limits: [
        {
          type: 'Container',
          max: d.maybe({ cpu: '2000m' }),
          min: d.maybe({ memory: '1Mi' }),
          default: d.maybe({ cpu: 1 }),
        },
      ],
    },
  })),
  sample('v1', 'Node', (d) => ({
    spec: { unschedulable: d.maybe(true) },
    status: d.maybe({ capacity: { cpu: '2' } }),
  })),
  sample('v1', 'PersistentVolume', (d) => ({
    spec: {
      capacity: { storage: '1024Mi' },
      accessModes: ['ReadWriteOnce'],
      hostPath: { path: '/a' },
      storageClassName: d.maybe(''),
    },
  })),
  sample('v1', 'Event', (d, scope) => ({
    involvedObject: { kind: 'Pod', name: 'a', namespace: scope },
    reason: d.maybe('Made'),
    count: d.pick(0, 1),
  })),
  sample('discovery.k8s.io/v1', 'EndpointSlice', (d) => ({
    addressType: 'IPv4',
    endpoints: d.some({ addresses: ['10.1.0.1'] }),
    ports: d.maybe([{ port: 80 }]),
  })),
  sample('networking.k8s.io/v1', 'IngressClass', (d) => ({
    spec: { controller: 'example.com/a', parameters: d.maybe({ kind: 'A', name: 'a' }) },
  })),
  sample('storage.k8s.io/v1', 'StorageClass', (d) => ({
    provisioner: 'example.com/a',
    allowVolumeExpansion: d.maybe(false),
  })),
  sample('storage.k8s.io/v1', 'CSIDriver', (d) => ({ spec: { attachRequired: d.maybe(false) } })),
  sample('node.k8s.io/v1', 'RuntimeClass', (d) => ({
    handler: 'a',
    overhead: d.maybe({ podFixed: { cpu: '1000m' } }),
  })),
  sample('admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicy', (d) => ({
    spec: {
      failurePolicy: d.maybe('Ignore'),
      matchConstraints: {
        resourceRules: [
          {
            operations: ['CREATE'],
            apiGroups: ['none.example'],
            apiVersions: ['v1'],
            resources: ['nothings'],
          },
        ],
      },
      validations: [{ expression: 'true' }],
    },
  })),
  sample('admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicyBinding', (d) => ({
    spec: { policyName: 'none', validationActions: ['Deny'], matchResources: d.maybe({}) },
  })),
  sample('scheduling.k8s.io/v1', 'PriorityClass', (d) => ({ value: d.pick(0, 1) })),
  {
    ...sample('apiextensions.k8s.io/v1', 'CustomResourceDefinition', (d, scope) => ({
      spec: {
        group: 'differential.example',
        scope: d.mostly(d.pick('Cluster', 'Namespaced'), 'Global'),
        names: { kind: 'Tried', plural: d.mostly(`${scope}s`, 'others'), shortNames: d.maybe(d.some('tr')) },
        versions: ['v1', ...d.some('v2')].map((name) => ({
          name,
          served: d.pick(true, false),
          storage: d.mostly(name === 'v1', true),
          subresources: d.maybe({ status: {} }),
          schema: {
            openAPIV3Schema: {
              type: 'object',
              properties: {
                a: { type: 'integer', minimum: 0, nullable: d.maybe(false), description: d.maybe('') },
              },
              required: d.maybe([]),
            },
          },
        })),
      },
    })),
    name: (scope) => `${scope}s.differential.example`,
    weight: 1,
  },
]
