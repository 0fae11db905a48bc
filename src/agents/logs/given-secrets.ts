// What the Secrets of a pod held when the pod was given them. Values stay in memory, and the pod has only their versions.
// Memory is a cache: where it lacks a value that the pod may have had, there is no mask, and nothing is shown.
import { isDeepStrictEqual } from 'node:util'
import { z } from 'zod'
import { ApiError, type Client } from '../../index.js'
import { Secret, type Container, type Pod } from '../../kube/kinds.js'
import { containerName, secretVersionsAnnotation } from '../decide/names.js'
import { agentOf, hasAgentStarted, terminationOf } from '../decide/pod-result.js'
import { Masker, type SecretEntry } from './masking.js'

/** Why there is no mask, such as `Secret vault has changed since the pod was given it`. */
export interface NoMask {
  because: string
}

/** One way in which a container gets a Secret. */
interface Use {
  name: string
  /** Default: all. */
  keys?: string[]
  optional?: boolean
  container: string
  /** The kubelet keeps a mounted folder up to date. A variable or a single file is set once. */
  isUpdated: boolean
}

const missing = ''
const versions = z.record(z.string(), z.string())

/** The Secrets of the pods of one Job. */
export class GivenSecrets {
  /** Each version that has been read, by name and resourceVersion. */
  readonly #seen = new Map<string, Map<string, Secret>>()
  /** By pod and Secret: those that were still unchanged after the pod could last have been given a new value. */
  readonly #settled = new Set<string>()
  #masker: Masker | undefined

  constructor(private readonly namespace: string | undefined) {}

  /** Reads the Secrets of a pod that is about to be made. Returns the annotations that record their versions. */
  async record(client: Client, spec: Pod['spec']): Promise<Record<string, string>> {
    const entries: [string, string][] = []
    for (const name of namesOf(usesOf(spec))) {
      const secret = await this.#read(client, name)
      if (secret !== 'forbidden') entries.push([name, secret?.metadata.resourceVersion ?? missing])
    }
    return entries.length > 0
      ? { [secretVersionsAnnotation]: JSON.stringify(Object.fromEntries(entries)) }
      : {}
  }

  /** The mask for all that a pod has said so far. Call it after reading that, since a Secret can change at any time. */
  async maskFor(client: Client, pod: Pod): Promise<Masker | NoMask> {
    const uses = usesOf(pod.spec)
    let problem: string | undefined
    for (const name of namesOf(uses)) {
      const ofSecret = uses.filter((use) => use.name === name)
      const key = `${pod.metadata.uid}/${name}`
      if (this.#settled.has(key)) continue
      const current = await this.#read(client, name)
      const fault = this.#faultOf(pod, name, ofSecret, current)
      if (fault) problem ??= `Secret ${name} ${fault}`
      else if (ofSecret.some(({ isUpdated }) => isUpdated) ? terminationOf(pod) : hasAgentStarted(pod))
        this.#settled.add(key)
    }
    if (problem) return { because: problem }
    return (this.#masker ??= new Masker(uses.flatMap((use) => this.#entriesOf(use))))
  }

  /** The mask for what the Secrets of such pods hold now. It is all that can be known of a pod that is gone. */
  async maskOfPresent(client: Client, specs: Pod['spec'][]): Promise<Masker> {
    const uses = specs.flatMap(usesOf)
    for (const name of namesOf(uses)) await this.#read(client, name)
    return new Masker(uses.flatMap((use) => this.#entriesOf(use)))
  }

  /** Reads the Secrets that are set once, as soon as the agent has them. Later they may change and still be masked. */
  async settle(client: Client, pod: Pod): Promise<void> {
    const key = pod.metadata.uid
    if (!hasAgentStarted(pod) || this.#settled.has(key)) return
    await this.maskFor(client, pod)
    this.#settled.add(key)
  }

  #faultOf(
    pod: Pod,
    name: string,
    uses: Use[],
    current: Secret | 'forbidden' | undefined,
  ): string | undefined {
    const version = recordedVersions(pod)[name]
    const given = version ? this.#seen.get(name)?.get(version) : undefined
    // The other containers read theirs once, and nothing that they said is shown once the agent has started.
    const isKeptFromAgent = uses.every(({ container }) => container !== containerName)
    if (isKeptFromAgent && (given || hasAgentStarted(pod))) return undefined
    if (current === 'forbidden') return 'may not be read'
    if (!current)
      return !version && uses.every(({ optional }) => optional) && !this.#seen.has(name)
        ? undefined
        : 'has been deleted'
    // No version is recorded for a Secret that the pod had to wait for, or in a pod of release 0.2.0.
    const isSame = version ? given && isUnchanged(given, current) : isOlderThanAgent(current, pod)
    return isSame ? undefined : 'has changed since the pod was given it'
  }

  async #read(client: Client, name: string): Promise<Secret | 'forbidden' | undefined> {
    try {
      const secret = await client.get(Secret, { namespace: this.namespace, name })
      const seen = this.#seen.get(name) ?? new Map<string, Secret>()
      if (secret && !seen.has(secret.metadata.resourceVersion)) {
        this.#seen.set(name, seen.set(secret.metadata.resourceVersion, secret))
        this.#masker = undefined
      }
      return secret
    } catch (error) {
      if (error instanceof ApiError && error.code === 403) return 'forbidden'
      throw error
    }
  }

  #entriesOf({ name, keys }: Use): SecretEntry[] {
    return [...(this.#seen.get(name)?.values() ?? [])]
      .flatMap(({ data = {} }) => Object.entries(data))
      .filter(([key]) => keys?.includes(key) ?? true)
      .map(([key, value]) => [key, Buffer.from(value, 'base64')])
  }
}

const namesOf = (uses: Use[]): Set<string> => new Set(uses.map(({ name }) => name))

function recordedVersions({ metadata }: Pod): Partial<Record<string, string>> {
  try {
    return versions.parse(JSON.parse(metadata.annotations?.[secretVersionsAnnotation] ?? '{}'))
  } catch {
    return {}
  }
}

/** When the Secret was made, and when each writer of its data last wrote. */
const writeTimesOf = ({ metadata: { creationTimestamp, managedFields = [] } }: Secret): string[] => [
  creationTimestamp,
  ...managedFields.flatMap(({ fieldsV1 = {}, time }) =>
    time && ('f:data' in fieldsV1 || 'f:stringData' in fieldsV1) ? time : [],
  ),
]

/** A new label is no change. A value that was replaced and then restored is one. */
const isUnchanged = (given: Secret, current: Secret): boolean =>
  isDeepStrictEqual([given.data, writeTimesOf(given)], [current.data, writeTimesOf(current)])

function isOlderThanAgent(secret: Secret, pod: Pod): boolean {
  const { running, terminated } = agentOf(pod)?.state ?? {}
  const started = Date.parse((running ?? terminated)?.startedAt ?? '')
  return !writeTimesOf(secret).some((time) => Date.parse(time) > started)
}

/** From the pod itself, since the Agent and its provider may have changed since it was made. */
function usesOf(spec: Pod['spec']): Use[] {
  const { initContainers = [], containers = [], volumes = [] } = spec ?? {}
  const inVolume = (name: string) => {
    const { secret, projected } = volumes.find((volume) => volume.name === name) ?? {}
    const sources = projected?.sources?.map((source) => source.secret) ?? []
    return [...sources, secret && { ...secret, name: secret.secretName }].map(
      (source) => source && { ...source, keys: source.items?.map(({ key }) => key) },
    )
  }
  const referencesOf = ({ env = [], envFrom = [], volumeMounts = [] }: Container) => [
    ...envFrom.map(({ secretRef }) => ({ ...secretRef, isUpdated: false })),
    ...env.map(({ valueFrom: { secretKeyRef } = {} }) => ({
      ...secretKeyRef,
      keys: secretKeyRef && [secretKeyRef.key],
      isUpdated: false,
    })),
    ...volumeMounts.flatMap(({ name, subPath }) =>
      inVolume(name).map((source) => ({ ...source, isUpdated: !subPath })),
    ),
  ]
  return [...initContainers, ...containers].flatMap((container) =>
    referencesOf(container).flatMap(({ name, isUpdated, ...rest }) =>
      name
        ? {
            ...rest,
            name,
            container: container.name,
            isUpdated: isUpdated && container.name === containerName,
          }
        : [],
    ),
  )
}
