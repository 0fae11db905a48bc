// The rules for where a pod may run.
import type * as k8s from '@kubernetes/client-node/dist/gen/models/all.js'
import type { Wire } from '../../../../kube/wire.js'
import type { Problems } from '../errors.js'
import { checkName, qualifiedName } from '../names.js'
import { checkSelector } from './checks.js'

export function checkScheduling(
  { affinity = {}, topologySpreadConstraints }: Wire<k8s.V1PodSpec>,
  field: string,
  problems: Problems,
): void {
  const [required, preferred] = [
    'requiredDuringSchedulingIgnoredDuringExecution',
    'preferredDuringSchedulingIgnoredDuringExecution',
  ] as const
  const nodes = `${field}.affinity.nodeAffinity`
  const selector = affinity.nodeAffinity?.[required]
  if (selector && !selector.nodeSelectorTerms)
    problems.required(`${nodes}.${required}.nodeSelectorTerms`, 'must have at least one node selector term')
  selector?.nodeSelectorTerms?.forEach((term, index) =>
    checkNodeTerm(term, `${nodes}.${required}.nodeSelectorTerms[${index}]`, problems),
  )
  affinity.nodeAffinity?.[preferred]?.forEach(({ weight, preference }, index) => {
    checkWeight(weight, `${nodes}.${preferred}[${index}]`, problems)
    checkNodeTerm(preference, `${nodes}.${preferred}[${index}].preference`, problems)
  })
  for (const side of ['podAffinity', 'podAntiAffinity'] as const) {
    const pods = `${field}.affinity.${side}`
    affinity[side]?.[required]?.forEach((term, index) =>
      checkPodTerm(term, `${pods}.${required}[${index}]`, problems),
    )
    affinity[side]?.[preferred]?.forEach(({ weight, podAffinityTerm }, index) => {
      checkWeight(weight, `${pods}.${preferred}[${index}]`, problems)
      checkPodTerm(podAffinityTerm, `${pods}.${preferred}[${index}].podAffinityTerm`, problems)
    })
  }
  topologySpreadConstraints?.forEach((constraint, index) => {
    const path = `${field}.topologySpreadConstraints[${index}]`
    if (constraint.maxSkew < 1)
      problems.invalid(`${path}.maxSkew`, constraint.maxSkew, 'must be greater than zero')
    checkPodTerm(constraint, path, problems)
  })
}

function checkWeight(weight: number, field: string, problems: Problems): void {
  if (weight < 1 || weight > 100) problems.invalid(`${field}.weight`, weight, 'must be in the range 1-100')
}

function checkNodeTerm(term: Wire<k8s.V1NodeSelectorTerm>, field: string, problems: Problems): void {
  term.matchExpressions?.forEach(({ key, operator, values }, index) => {
    const path = `${field}.matchExpressions[${index}]`
    if (/^(In|NotIn)$/.test(operator) && !values)
      problems.required(`${path}.values`, "must be specified when `operator` is 'In' or 'NotIn'")
    if (/^(Exists|DoesNotExist)$/.test(operator) && values)
      problems.forbidden(
        `${path}.values`,
        "may not be specified when `operator` is 'Exists' or 'DoesNotExist'",
      )
    if (/^(Gt|Lt)$/.test(operator) && values?.length !== 1)
      problems.required(`${path}.values`, "must be specified single value when `operator` is 'Lt' or 'Gt'")
    checkName(key, qualifiedName, `${path}.key`, problems)
  })
  term.matchFields?.forEach(({ key, operator }, index) => {
    const path = `${field}.matchFields[${index}]`
    if (!/^(In|NotIn)$/.test(operator))
      problems.invalid(`${path}.operator`, operator, 'not a valid selector operator')
    if (key !== 'metadata.name') problems.invalid(`${path}.key`, key, 'not a valid field selector key')
  })
}

function checkPodTerm(term: Wire<k8s.V1PodAffinityTerm>, field: string, problems: Problems): void {
  for (const name of ['labelSelector', 'namespaceSelector'] as const)
    checkSelector(term[name], `${field}.${name}`, problems)
  for (const name of ['matchLabelKeys', 'mismatchLabelKeys'] as const)
    if (term[name] && !term.labelSelector)
      problems.forbidden(`${field}.${name}`, 'must not be specified when labelSelector is not set')
  if (!term.topologyKey) problems.required(`${field}.topologyKey`, 'can not be empty')
}
