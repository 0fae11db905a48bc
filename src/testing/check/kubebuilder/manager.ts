// How a project's Deployment runs its manager.
import { UsageError } from '../../../base/usage-error.js'
import type { Kind, KubeObject } from '../../../kube/kind.js'
import { ConfigMap, Deployment, Secret, Service, type Pod } from '../../../kube/kinds.js'
import type { AnyManifest } from '../../manifests.js'

type PodSpec = NonNullable<Pod['spec']>
type Container = PodSpec['containers'][number]
type Files = Record<string, string>

export interface Manager {
  namespace: string
  serviceAccount: string
  args: string[]
  env: Record<string, string>
  /** By mount path. A Secret that the project does not hold is one that cert-manager would fill. */
  volumes: Record<string, Files | 'certificate'>
  /** The container's port behind a port of a Service. */
  portBehind(service: { name: string; port?: number }): number
}

const defaultWebhookPort = 9443

export const ofKind = <T extends KubeObject>(objects: AnyManifest[], kind: Kind<T>): (AnyManifest & T)[] =>
  objects.filter(
    (object): object is AnyManifest & T => object.kind === kind.kind && object.apiVersion === kind.apiVersion,
  )

export function managerIn(objects: AnyManifest[], folder: string): Manager {
  const candidates = ofKind(objects, Deployment).flatMap(({ metadata, spec }) => {
    const pod = spec?.template.spec
    const containers = pod?.containers.filter(({ name }) => name !== 'kube-rbac-proxy') ?? []
    return pod ? containers.map((container) => ({ metadata, pod, container })) : []
  })
  const found = candidates.find(({ container }) => container.name === 'manager') ?? candidates[0]
  if (!found) throw new UsageError(`${folder} has no Deployment. Add ../manager to its resources.`)
  const { metadata, pod, container } = found
  const { namespace = 'default', name } = metadata
  const serviceAccount = pod.serviceAccountName ?? 'default'
  const env = envOf(container, objects, {
    'metadata.name': name,
    'metadata.namespace': namespace,
    'spec.serviceAccountName': serviceAccount,
    'status.podIP': '127.0.0.1',
  })
  return {
    ...{ namespace, serviceAccount, env },
    args: [...(container.command ?? []).slice(1), ...(container.args ?? [])].map((arg) => expand(arg, env)),
    volumes: volumesOf(container, pod, objects),
    portBehind({ name, port = 443 }) {
      const service = ofKind(objects, Service).find((each) => each.metadata.name === name)
      const served = service?.spec?.ports?.find((each) => each.port === port)
      const target = served?.targetPort ?? served?.port
      const named = container.ports?.find((each) => each.name === target)
      return typeof target === 'number' ? target : (named?.containerPort ?? defaultWebhookPort)
    },
  }
}

const expand = (text: string, env: Files): string =>
  text.replace(/\$\((\w+)\)/g, (whole, name: string) => env[name] ?? whole)

const configMapIn = (objects: AnyManifest[], name: string | undefined): Files | undefined =>
  ofKind(objects, ConfigMap).find(({ metadata }) => metadata.name === name)?.data

function secretIn(objects: AnyManifest[], name: string | undefined): Files | undefined {
  const secret = ofKind(objects, Secret).find(({ metadata }) => metadata.name === name)
  const decoded = Object.entries(secret?.data ?? {}).map(
    ([key, value]) => [key, Buffer.from(value, 'base64').toString()] as const,
  )
  return secret && { ...Object.fromEntries(decoded), ...secret.stringData }
}

function envOf({ env = [], envFrom = [] }: Container, objects: AnyManifest[], fields: Files): Files {
  const values: Files = {}
  for (const { prefix = '', configMapRef, secretRef } of envFrom) {
    const source = configMapIn(objects, configMapRef?.name) ?? secretIn(objects, secretRef?.name) ?? {}
    for (const [name, value] of Object.entries(source)) values[prefix + name] = value
  }
  for (const { name, value = '', valueFrom } of env) {
    const { fieldRef, configMapKeyRef, secretKeyRef } = valueFrom ?? {}
    const found = valueFrom
      ? (fields[fieldRef?.fieldPath ?? ''] ??
        configMapIn(objects, configMapKeyRef?.name)?.[configMapKeyRef?.key ?? ''] ??
        secretIn(objects, secretKeyRef?.name)?.[secretKeyRef?.key ?? ''])
      : expand(value, values)
    if (found !== undefined) values[name] = found
  }
  return values
}

function volumesOf(
  { volumeMounts = [] }: Container,
  pod: PodSpec,
  objects: AnyManifest[],
): Manager['volumes'] {
  const volumes: Manager['volumes'] = {}
  for (const { name, mountPath, subPath } of volumeMounts) {
    const { configMap, secret } = pod.volumes?.find((each) => each.name === name) ?? {}
    const files = secret
      ? secretIn(objects, secret.secretName)
      : (configMapIn(objects, configMap?.name) ?? {})
    const file = subPath === undefined ? undefined : files?.[subPath]
    // The empty name is the mount path itself.
    volumes[mountPath] = file === undefined ? (files ?? 'certificate') : { '': file }
  }
  return volumes
}
