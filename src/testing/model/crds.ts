// The controllers that run inside the API server: they accept a CRD's names, and remove its objects before it goes.
import { equal } from '../../kube/json.js'
import type { Request } from '../../kube/send.js'
import { typesOfCrd } from './objects/resource-types.js'
import type { Stored } from './objects/types.js'
import { crdOf, crds, hasCondition, type Crd } from './served.js'
import type { Store } from './store.js'
import { secondTime } from '../../kube/time.js'
import { objectPath } from '../../kube/paths.js'
import { CustomResourceDefinition } from '../../kube/kinds.js'

type Condition = NonNullable<NonNullable<Crd['status']>['conditions']>[number]

const cleanupFinalizer = 'customresourcecleanup.apiextensions.k8s.io'

function withCondition(crd: Crd, now: number, condition: Condition): Crd {
  const conditions = crd.status?.conditions ?? []
  const old = conditions.find(({ type }) => type === condition.type)
  const lastTransitionTime = old?.status === condition.status ? old.lastTransitionTime : secondTime(now)
  const next = { ...condition, lastTransitionTime }
  const all = old ? conditions.map((each) => (each === old ? next : each)) : [...conditions, next]
  return { ...crd, status: { ...crd.status, conditions: all } }
}

export function asTerminating(crd: Stored, now: number): Stored {
  const finalizers = [...(crd.metadata.finalizers ?? []), cleanupFinalizer]
  const metadata = { ...crd.metadata, deletionTimestamp: secondTime(now), finalizers }
  return withCondition({ ...crd, metadata } as Crd, now, {
    type: 'Terminating',
    status: 'True',
    reason: 'InstanceDeletionPending',
    message: 'CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon',
  })
}

type InnerRequest = Omit<Request, 'timeoutMs'>

/** The requests that a CRD calls for next. */
export function requestsFor(store: Store, name: string, now: number): InnerRequest[] {
  const crd = crdOf(store, name)
  if (!crd) return []
  const patch = (body: object, subresource?: string): InnerRequest => ({
    method: 'PATCH',
    path: `${objectPath(CustomResourceDefinition, undefined, name, subresource)}?fieldManager=kube-apiserver`,
    contentType: 'application/merge-patch+json',
    body,
  })
  const { deletionTimestamp, finalizers = [] } = crd.metadata
  if (!deletionTimestamp) {
    const { status } = withNames(store, crd, now)
    return equal(status, crd.status) ? [] : [patch({ status }, 'status')]
  }
  if (!finalizers.includes(cleanupFinalizer)) return []
  const objects = store.list(name)
  if (objects.length === 0)
    return [patch({ metadata: { finalizers: finalizers.filter((each) => each !== cleanupFinalizer) } })]
  const served = typesOfCrd(crd).filter(({ custom }) => custom?.served)
  return objects.flatMap(({ apiVersion, metadata }) => {
    const type = served.find((each) => each.apiVersion === apiVersion) ?? served[0]
    if (!type || metadata.deletionTimestamp) return []
    return { method: 'DELETE', path: objectPath(type, metadata.namespace, metadata.name) }
  })
}

function withNames(store: Store, crd: Crd, now: number): Crd {
  const clash = clashOf(store, crd)
  if (clash) {
    const refused = withCondition(crd, now, { type: 'NamesAccepted', status: 'False', ...clash })
    const why = { reason: 'NotAccepted', message: 'not all names are accepted' }
    return hasCondition(crd, 'Established')
      ? refused
      : withCondition(refused, now, { type: 'Established', status: 'False', ...why })
  }
  const named = { ...crd, status: { ...crd.status, acceptedNames: crd.spec.names } }
  const accepted = withCondition(named, now, {
    type: 'NamesAccepted',
    status: 'True',
    reason: 'NoConflicts',
    message: 'no conflicts found',
  })
  return withCondition(accepted, now, {
    type: 'Established',
    status: 'True',
    reason: 'InitialNamesAccepted',
    message: 'the initial names have been accepted',
  })
}

function clashOf(store: Store, { metadata, spec }: Crd): { reason: string; message: string } | undefined {
  const others = (store.list(crds) as Crd[])
    .filter((other) => other.spec.group === spec.group && other.metadata.name !== metadata.name)
    .flatMap(({ status }) => status?.acceptedNames ?? [])
  const resources = others.flatMap(({ plural, singular, shortNames = [] }) => [
    plural,
    singular,
    ...shortNames,
  ])
  const kinds = others.flatMap(({ kind, listKind }) => [kind, listKind])
  const { plural, singular, shortNames = [], kind, listKind } = spec.names
  const wanted: [string, string | undefined, (string | undefined)[]][] = [
    ['Plural', plural, resources],
    ['Singular', singular, resources],
    ...shortNames.map((name): (typeof wanted)[number] => ['ShortNames', name, resources]),
    ['Kind', kind, kinds],
    ['ListKind', listKind, kinds],
  ]
  const [field, name] = wanted.findLast(([, name, taken]) => name && taken.includes(name)) ?? []
  return field ? { reason: `${field}Conflict`, message: `"${name}" is already in use` } : undefined
}
