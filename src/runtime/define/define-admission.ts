import { toMs } from '../../base/duration.js'
import { refuseUnknownOptions } from '../../base/options.js'
import { messageOf, UsageError } from '../../base/usage-error.js'
import { isFields, isList } from '../../kube/json.js'
import type { Kind, KubeObject } from '../../kube/kind.js'
import { compileSelector } from '../../kube/selector.js'
import { isOwnResource } from '../../resource/resource.js'
import { dnsLabelPattern } from '../../workloads/names.js'
import type { Admission, AdmissionOptions } from './admission-types.js'
import { isKind } from './define-controller.js'

/**
 * Describes how to change or refuse objects of a kind before they are stored.
 *
 * @example
 * export const limits = defineAdmission(Cache, {
 *   mutate(cache) {
 *     cache.spec.zone ??= 'a'
 *   },
 *   validate: ({ spec }) => (spec.replicas > 9 ? 'a cache has at most 9 replicas' : undefined),
 * })
 */
export function defineAdmission<T extends KubeObject>(
  kind: Kind<T>,
  options: AdmissionOptions<NoInfer<T>>,
): Admission {
  if (!isKind(kind) || !isFields(options)) {
    throw new UsageError(
      'defineAdmission takes a kind, from defineResource or evenkeel/kinds, and then its options.',
    )
  }
  const admission = { kind, handlers: options }
  try {
    check(admission)
  } catch (error) {
    throw new UsageError(`defineAdmission(${kind.kind}): ${messageOf(error)}`)
  }
  return admission
}

export const isAdmission = (value: unknown): value is Admission =>
  isFields(value) && isKind(value.kind) && isFields(value.handlers)

const optionNames =
  'name mutate validate operations selector namespaceSelector matchConditions failurePolicy timeout reads'.split(
    ' ',
  )

const isText = (value: unknown): boolean => typeof value === 'string' && value !== ''

function check({ kind, handlers }: Admission): void {
  const {
    name = 'a',
    operations = ['CREATE'],
    failurePolicy = 'Fail',
    timeout = '10s',
    reads = [],
    matchConditions = [],
  } = handlers
  const expect = (holds: boolean, fix: string): void => {
    if (!holds) throw new UsageError(fix)
  }
  const [mutates, validates] = [handlers.mutate !== undefined, handlers.validate !== undefined]
  refuseUnknownOptions('options', handlers, optionNames)
  expect(
    name.length <= 63 && dnsLabelPattern.test(name),
    'name must be up to 63 lower-case letters, digits or dashes.',
  )
  expect(
    [typeof handlers.mutate, typeof handlers.validate].every((type) =>
      ['function', 'undefined'].includes(type),
    ),
    'mutate and validate must be functions.',
  )
  expect(mutates || validates || isOwnResource(kind), 'give it mutate, validate or both.')
  expect(
    isList(operations) &&
      operations.length > 0 &&
      operations.every((each) => ['CREATE', 'UPDATE', 'DELETE'].includes(each)),
    'operations must be a list of some of CREATE, UPDATE and DELETE.',
  )
  expect(
    validates || !operations.includes('DELETE'),
    'DELETE needs validate, since a deletion cannot be changed.',
  )
  expect(
    !mutates || operations.some((each) => each !== 'DELETE'),
    'mutate is never called for DELETE. Add CREATE or UPDATE to operations.',
  )
  expect(['Fail', 'Ignore'].includes(failurePolicy), `failurePolicy must be 'Fail' or 'Ignore'.`)
  const timeoutMs = toMs(timeout, 'timeout')
  expect(timeoutMs >= 1000 && timeoutMs <= 30_000, `timeout must be from '1s' to '30s'.`)
  expect(isList(reads) && reads.every(isKind), 'reads must be a list of kinds.')
  expect(
    isList(matchConditions) &&
      matchConditions.every((each) => isFields(each) && isText(each.name) && isText(each.expression)),
    'matchConditions must be a list of { name, expression }.',
  )
  expect(
    kind.group !== 'admissionregistration.k8s.io',
    'Kubernetes never calls a webhook for this kind, so that a broken webhook can always be removed.',
  )
  compileSelector(handlers.selector)
  compileSelector(handlers.namespaceSelector)
}
