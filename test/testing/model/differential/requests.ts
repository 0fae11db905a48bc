// Makes the requests of one sequence. Each server has a generator of its own with the same seed, since a request may
// repeat a uid or a resource version that this server gave.
import { clone, merge, type Fields } from '../../../../src/kube/json.js'
import type { Request } from '../../../../src/kube/send.js'
import type { ResourceType } from '../../../../src/testing/model/objects/types.js'
import type { Sample } from './built-in-samples.js'
import { Dice } from './dice.js'
import { irregular, jsonPatch, partial, withDirective, withRemoval } from './edits.js'

export type Step = Pick<Request, 'method' | 'path' | 'body' | 'contentType'>

const contentTypes = {
  apply: 'application/apply-patch+yaml',
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
}

export const collectionOf = ({ apiVersion, namespaced, plural }: ResourceType, namespace: string): string =>
  `${apiVersion === 'v1' ? '/api' : '/apis'}/${apiVersion}${namespaced ? `/namespaces/${namespace}` : ''}/${plural}`

export class Requests {
  readonly #d: Dice
  /** The latest answer for each name, and the one before it. */
  readonly #seen = new Map()
  readonly #writes: Step[] = []
  #count = 0

  /** `scope` is the sequence's namespace, and the start of its names. */
  constructor(
    private readonly seed: string,
    private readonly sample: Sample,
    private readonly type: ResourceType,
    private readonly scope: string,
  ) {
    this.#d = Dice.seeded(seed)
  }

  collection(apiVersion = this.type.apiVersion): string {
    return collectionOf({ ...this.type, apiVersion }, this.scope)
  }

  note(object): void {
    if (object.kind !== this.type.kind) return
    const { latest } = this.#seen.get(object.metadata.name) ?? {}
    // The server orders the entries by their times, which would make the next requests depend on the machine's speed.
    const nameOf = ({ manager, operation, apiVersion, subresource }) =>
      [manager, operation, apiVersion, subresource].join()
    const managedFields = object.metadata.managedFields?.toSorted((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1))
    this.#seen.set(object.metadata.name, {
      latest: clone({ ...object, metadata: { ...object.metadata, managedFields } }),
      stale: latest,
    })
  }

  forget(name: string): void {
    this.#seen.delete(name)
  }

  /** Now and then it repeats a write, most often after the entries were made older, to see whether their times move. */
  next(): Step {
    const [earlier, last] = this.#writes.slice(-2)
    const repeated = JSON.stringify(last?.body ?? '').startsWith('{"metadata":{"managedFields"')
      ? this.#d.maybe(earlier, 0.7)
      : this.#d.maybe(last, 0.08)
    const step = repeated ?? this.#fresh()
    if (step.method === 'PATCH') this.#writes.push(step)
    return step
  }

  #dryRun(): Step {
    const name = this.sample.name?.(this.scope) ?? `${this.scope}-a`
    const { apiVersion, kind } = this.type
    const body = clone({ apiVersion, kind, metadata: { name }, ...this.sample.body(this.#d, this.scope) })
    const options = query({ dryRun: 'All', fieldManager: 'one' })
    if (this.#d.chance(0.5)) return { method: 'POST', path: this.collection() + options, body }
    return {
      method: 'PATCH',
      path: `${this.collection()}/${name}${options}`,
      body,
      contentType: contentTypes.apply,
    }
  }

  #fresh(): Step {
    if (this.sample.dryRunsOnly) return this.#dryRun()
    const d = this.#d
    const name = `${this.scope}-${d.chance(0.9) ? 'a' : 'b'}`
    const { latest, stale } = this.#seen.get(name) ?? {}
    // A Service that became an ExternalName keeps a hidden internalTrafficPolicy, which the model does not have.
    if (latest?.spec?.type === 'ExternalName' && stale?.spec.clusterIP)
      return { method: 'GET', path: this.collection() }
    const versions = this.type.custom?.versions.map(({ apiVersion }) => apiVersion) ?? [this.type.apiVersion]
    const apiVersion = d.pick(...versions)
    const subresource =
      latest && d.chance(0.25)
        ? d.pick(...this.type.subresources.filter((each) => /^(status|scale)$/.test(each)))
        : undefined
    const path = `${this.collection(apiVersion)}/${name}${subresource ? `/${subresource}` : ''}`
    const identity =
      subresource === 'scale'
        ? { apiVersion: 'autoscaling/v1', kind: 'Scale' }
        : { apiVersion, kind: this.type.kind }
    const fields = this.#fields(subresource, !latest)
    const preconditions = {
      resourceVersion: d.maybe(d.pick(latest, latest, stale)?.metadata.resourceVersion, 0.12),
      uid: d.maybe(d.pick(latest?.metadata.uid, latest?.metadata.uid, 'another-uid'), 0.06),
    }
    const odd = (body: Fields) => (d.chance(0.12) && subresource !== 'scale' ? irregular(d, body) : body)
    const whole = (body) =>
      odd(clone({ ...body, ...identity, metadata: { ...body.metadata, name, ...clone(preconditions) } }))
    const patch = () => odd(merge(partial(d, fields), clone({ metadata: preconditions })) as Fields)
    const options = {
      fieldManager: d.pick('one', 'one', 'two', 'three'),
      dryRun: d.maybe('All', 0.08),
      fieldValidation: d.maybe(d.pick('Strict', 'Ignore'), 0.15),
    }
    const write = (method: Step['method'], body: object, contentType?: string, more?: object): Step => ({
      method,
      path: path + query({ ...options, ...more }),
      body,
      contentType,
    })

    const actions: [weight: number, () => Step][] = [
      [
        latest ? 26 : 30,
        () =>
          write('PATCH', whole(latest && d.chance(0.4) ? partial(d, fields) : fields), contentTypes.apply, {
            force: d.maybe(true, 0.45),
          }),
      ],
      [
        latest ? 2 : 30,
        () => this.#create(apiVersion, whole({ ...fields, ...identity }), options, subresource),
      ],
      [
        latest ? 4 : 3,
        () =>
          write(
            'PUT',
            whole({
              ...fields,
              metadata: { ...fields.metadata, resourceVersion: latest?.metadata.resourceVersion },
            }),
          ),
      ],
      [
        latest ? 9 : 0,
        () => write('PUT', whole(subresource === 'scale' ? fields : merge(latest, partial(d, fields)))),
      ],
      [
        latest ? 12 : 1,
        () =>
          write(
            'PATCH',
            d.chance(0.3) && subresource !== 'scale' ? withRemoval(d, patch(), latest) : patch(),
            contentTypes.merge,
          ),
      ],
      [
        latest && !this.type.custom ? 12 : 0.3,
        () => write('PATCH', d.chance(0.4) ? withDirective(d, patch()) : patch(), contentTypes.strategic),
      ],
      [
        latest ? 8 : 0,
        () =>
          write('PATCH', jsonPatch(d, fields, subresource === 'scale' ? fields : latest), contentTypes.json),
      ],
      [
        latest ? 5 : 0,
        () =>
          write(
            'PATCH',
            { metadata: { managedFields: this.#rewritten(latest.metadata.managedFields ?? []) } },
            contentTypes.merge,
          ),
      ],
      [
        latest?.metadata.deletionTimestamp ? 12 : 0,
        () => write('PATCH', { metadata: { finalizers: null } }, contentTypes.merge),
      ],
      [
        4,
        () => ({
          method: 'DELETE',
          path: `${this.collection(apiVersion)}/${name}`,
          body: this.#deleteOptions(
            latest?.metadata.deletionTimestamp ? { uid: preconditions.uid } : preconditions,
            latest?.metadata.deletionTimestamp !== undefined,
          ),
        }),
      ],
      [
        0.5,
        () => ({
          method: 'DELETE',
          path:
            this.collection(apiVersion) +
            query({ ...this.#selectors(), fieldSelector: `metadata.name=${name}` }),
          body: {},
        }),
      ],
      [3, () => ({ method: 'GET', path })],
      [3, () => ({ method: 'GET', path: this.collection(apiVersion) + query(this.#selectors()) })],
    ]
    let roll = d.next() * actions.reduce((sum, [weight]) => sum + weight, 0)
    return actions.find(([weight]) => (roll -= weight) < 0)![1]()
  }

  /** What a manager wants. A new object does not share one sample's mistakes with all that follow. */
  #fields(subresource: string | undefined, isNew: boolean) {
    if (subresource === 'scale') return { spec: { replicas: this.#d.mostly(this.#d.pick(0, 1, 2, 4), -1) } }
    if (isNew) this.#count++
    const d = this.#d.near(`${this.seed}/${this.#count}`, this.#d.pick(0, 0.03, 0.1, 0.3))
    const owner = (name: string) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      name,
      uid: `uid-${name}`,
      controller: d.mostly(name === 'a' || undefined, true),
      blockOwnerDeletion: d.maybe(false),
    })
    const metadata = {
      labels: d.maybe(
        {
          team: d.maybe(d.mostly(d.pick('x', 'y'), 'no good')),
          [d.mostly('example.com/role', 'a/b/c')]: d.maybe(''),
        },
        0.7,
      ),
      annotations: d.maybe({ note: d.maybe(d.pick('1', '2')), 'example.com/other': d.maybe('{}') }, 0.4),
      finalizers: d.maybe(d.some('example.com/a', d.mostly('example.com/b', 'plain')), 0.35),
      ownerReferences: d.maybe(d.some(owner('a'), owner('b')), 0.2),
    }
    const [body, status] = [this.sample.body(d, this.scope), this.sample.status?.(d.near(this.seed, 0.7))]
    if (subresource) return clone({ ...(this.#d.chance(0.2) && { ...body, metadata }), status })
    return clone({ metadata, ...(this.#d.chance(0.1) && { status }), ...body })
  }

  #create(apiVersion: string, body, options: object, subresource: string | undefined): Step {
    const d = this.#d
    if (subresource) return { method: 'GET', path: this.collection(apiVersion) }
    const naming = d.pick<object>(
      { name: `${this.scope}-Bad/` },
      { name: undefined },
      { namespace: 'default' },
      { name: `${this.scope}.z` },
      { name: this.scope.padEnd(64, 'n') },
    )
    // For a Service without a valid name, the real server tries every address, and serves no other Service meanwhile.
    const metadata = { ...body.metadata, ...d.maybe(naming, this.type.kind === 'Service' ? 0 : 0.08) }
    return { method: 'POST', path: this.collection(apiVersion) + query(options), body: { ...body, metadata } }
  }

  #rewritten(entries): unknown {
    const d = this.#d
    const aged = entries.map((entry) => ({
      ...entry,
      time: d.pick('2020-01-01T00:00:00Z', '2020-01-02T00:00:00Z'),
    }))
    const crowd = Array.from({ length: 11 }, (_, index) => ({
      ...aged[0],
      operation: 'Update',
      manager: `many-${index}`,
    }))
    return d.pick<unknown>(
      ...[aged, aged, aged, aged.slice(1), [{}], [], null, [...aged, ...crowd]],
      aged.map((entry) => ({ ...entry, manager: 'one', operation: 'Apply' })),
      aged.map((entry) => ({ ...entry, operation: 'Other' })),
    )
  }

  #deleteOptions(preconditions: object, isTerminating: boolean): object {
    const d = this.#d
    return {
      preconditions,
      // With a policy, the real server leaves a namespace's finalizers in a random order.
      propagationPolicy: d.maybe(
        d.pick('Background', 'Foreground', 'Orphan'),
        this.type.kind === 'Namespace' ? 0 : 0.6,
      ),
      gracePeriodSeconds: d.pick(undefined, undefined, 0, 10),
      // A dry run that would take the last finalizer gets an empty object from the real server.
      dryRun: d.maybe(['All'], isTerminating ? 0 : 0.1),
    }
  }

  #selectors(): object {
    const d = this.#d
    return {
      labelSelector: d.pick(
        undefined,
        'team=x',
        'team!=x',
        'team in (x,y)',
        '!team',
        'team,example.com/role',
        'team notin (y)',
        'team==',
      ),
      fieldSelector: d.pick(undefined, `metadata.name=${this.scope}-a`, `metadata.name!=${this.scope}-a`),
    }
  }
}

const query = (options: object): string => `?${new URLSearchParams(clone(options) as Record<string, string>)}`
