import type { CustomResourceDefinition } from '../../../../kube/kinds.js'
import { checkName, serviceName } from '../names.js'
import { specOf, type Strategy } from '../strategy.js'
import { checkImmutable } from './checks.js'
import type { Problems } from '../errors.js'

type Crd = CustomResourceDefinition

const storageVersions = ({ spec }: Crd): string[] =>
  spec.versions?.filter(({ storage }) => storage).map(({ name }) => name) ?? []

function checkStoredVersions(crd: Crd, problems: Problems): void {
  const stored = crd.status?.storedVersions ?? []
  if (stored.length === 0)
    return problems.invalid('status.storedVersions', null, 'must have at least one stored version')
  for (const name of storageVersions(crd))
    if (!stored.includes(name))
      problems.invalid('status.storedVersions', stored, `must have the storage version ${name}`)
  stored.forEach((version, index) => {
    if (crd.spec.versions?.some(({ name }) => name === version)) return
    const why = `missing from spec.versions; ${version} was previously a storage version, and must remain in spec.versions until a storage migration ensures no data remains persisted in ${version} and removes ${version} from status.storedVersions`
    problems.invalid(`status.storedVersions[${index}]`, version, why)
  })
}

export const crd: Strategy<Crd> = {
  generation: specOf,
  keptInStatusWrite: [
    'metadata.labels',
    'metadata.annotations',
    'metadata.finalizers',
    'metadata.ownerReferences',
  ],
  firstStatus: (object) => ({
    acceptedNames: { kind: '', plural: '' },
    conditions: null,
    storedVersions: storageVersions(object).slice(0, 1),
  }),
  update(object, { status }) {
    const storedVersions = [
      ...new Set([...(status?.storedVersions ?? []), ...storageVersions(object).slice(0, 1)]),
    ]
    return { ...object, status: { ...status, storedVersions } }
  },
  check(object, problems, current) {
    const { group, names, scope, versions } = object.spec
    const { name } = object.metadata
    if (name && name !== `${names.plural}.${group}`)
      problems.invalid('metadata.name', name, 'must be spec.names.plural+"."+spec.group')
    if (!group) problems.required('spec.group')
    else if (!group.includes('.'))
      problems.invalid('spec.group', group, 'should be a domain with at least one dot')
    if (!scope) problems.required('spec.scope')
    else if (scope !== 'Cluster' && scope !== 'Namespaced')
      problems.unsupported('spec.scope', scope, ['Cluster', 'Namespaced'])
    for (const part of ['plural', 'singular', 'kind', 'listKind'] as const)
      if (!names[part]) problems.required(`spec.names.${part}`)
    versions?.forEach((version, index) => {
      checkName(version.name, serviceName, `spec.versions[${index}].name`, problems)
      if (!version.schema?.openAPIV3Schema)
        problems.required(`spec.versions[${index}].schema.openAPIV3Schema`)
    })
    if (storageVersions(object).length !== 1)
      problems.invalid('spec.versions', versions, 'must have exactly one version marked as storage version')
    checkStoredVersions(object, problems)
    if (!current?.status?.conditions?.some(({ type, status }) => type === 'Established' && status === 'True'))
      return
    for (const part of ['scope', 'group'] as const)
      checkImmutable(object.spec[part], current.spec[part], `spec.${part}`, problems)
    for (const part of ['kind', 'plural'] as const)
      checkImmutable(names[part], current.spec.names[part], `spec.names.${part}`, problems)
  },
}
