// What `kubectl get` prints.
import { stringifyJson } from '../../kube/json-text.js'
import { isFields, isList, own } from '../../kube/json.js'
import type * as Kinds from '../../kube/kinds.js'
import type { Call } from './call.js'
import { crdOf } from './served.js'
import type { Stored } from './objects/types.js'

interface Column {
  name: string
  type: string
  priority?: number
  cell(object: Stored): unknown
}

interface PrinterColumn {
  name: string
  type: string
  priority?: number
  jsonPath: string
}

export function tableOf(call: Call, objects: Stored[], metadata: object): object {
  const now = call.options.clock.now()
  const { includeObject = 'Metadata' } = call.route.query
  const columns = columnsOf(call)
  const shown = (column: Column, object: Stored): unknown => {
    const value = column.cell(object) ?? null
    if (column.type === 'date') return typeof value === 'string' ? age(now - Date.parse(value)) : null
    return column.type !== 'string' || value === null || typeof value === 'string'
      ? value
      : stringifyJson(value)
  }
  const included = (object: Stored): object | null => {
    if (includeObject === 'Metadata')
      return { kind: 'PartialObjectMetadata', apiVersion: 'meta.k8s.io/v1', metadata: object.metadata }
    return includeObject === 'Object' ? object : null
  }
  return {
    kind: 'Table',
    apiVersion: 'meta.k8s.io/v1',
    metadata,
    columnDefinitions: columns.map(({ name, type, priority = 0 }) => {
      return { name, type, format: name === 'Name' ? 'name' : '', description: '', priority }
    }),
    rows: objects.map((object) => ({
      cells: columns.map((column) => shown(column, object)),
      object: included(object),
    })),
  }
}

const at = (name: string, jsonPath: string, type = 'string', absent?: unknown): Column => ({
  name,
  type,
  cell: (object) => firstAt(object, jsonPath) ?? absent,
})

const computed = <T>(name: string, cell: (object: T) => string): Column => ({
  name,
  type: 'string',
  cell: (object) => cell(object as T),
})

const nameColumn = at('Name', '.metadata.name')
const ageColumn = at('Age', '.metadata.creationTimestamp', 'date')

function columnsOf({ store, resource, type }: Call): Column[] {
  const version = crdOf(store, resource)?.spec.versions.find(({ name }) => name === type.version)
  const declared = version && (own(version, 'additionalPrinterColumns') as PrinterColumn[] | undefined)
  if (declared)
    return [nameColumn, ...declared.map((each) => ({ ...each, ...at(each.name, each.jsonPath, each.type) }))]
  if (resource === 'events') return eventColumns(type.group)
  return [nameColumn, ...(builtInColumns[resource] ?? []), ageColumn]
}

const count = (name: string, jsonPath: string): Column => at(name, jsonPath, 'integer', 0)
const keys = (object: Stored, field: string): number => Object.keys(object[field] ?? {}).length
const data = computed<Stored>('Data', (object) => `${keys(object, 'data') + keys(object, 'binaryData')}`)
const ready = computed<Kinds.Deployment>(
  'Ready',
  ({ spec, status }) => `${status?.readyReplicas ?? 0}/${spec?.replicas}`,
)

/** Other built-in kinds have only a name and an age. */
const builtInColumns: Record<string, Column[]> = {
  configmaps: [data],
  secrets: [at('Type', '.type'), data],
  namespaces: [at('Status', '.status.phase')],
  services: [
    at('Type', '.spec.type'),
    at('Cluster-IP', '.spec.clusterIP', 'string', '<none>'),
    at('External-IP', '.status.loadBalancer.ingress[0].ip', 'string', '<none>'),
    computed<Kinds.Service>(
      'Port(s)',
      ({ spec }) => spec?.ports?.map(({ port, protocol }) => `${port}/${protocol}`).join() ?? '<none>',
    ),
  ],
  pods: [
    computed<Kinds.Pod>('Ready', ({ spec, status }) => {
      return `${status?.containerStatuses?.filter((each) => each.ready).length ?? 0}/${spec?.containers.length}`
    }),
    computed('Status', podStatus),
    computed<Kinds.Pod>('Restarts', ({ status }) => {
      return `${status?.containerStatuses?.reduce((sum, each) => sum + (each.restartCount ?? 0), 0) ?? 0}`
    }),
  ],
  'deployments.apps': [
    ready,
    count('Up-to-date', '.status.updatedReplicas'),
    count('Available', '.status.availableReplicas'),
  ],
  'statefulsets.apps': [ready],
  'replicasets.apps': [
    count('Desired', '.spec.replicas'),
    count('Current', '.status.replicas'),
    count('Ready', '.status.readyReplicas'),
  ],
  'jobs.batch': [
    computed<Kinds.Job>('Status', ({ status }) => {
      return status?.conditions?.findLast((each) => each.status === 'True')?.type ?? 'Running'
    }),
    computed<Kinds.Job>(
      'Completions',
      ({ spec, status }) => `${status?.succeeded ?? 0}/${spec?.completions ?? 1}`,
    ),
  ],
  'leases.coordination.k8s.io': [at('Holder', '.spec.holderIdentity', 'string', '')],
}

function podStatus({ metadata, status }: Kinds.Pod): string {
  if (metadata.deletionTimestamp && status?.phase !== 'Succeeded' && status?.phase !== 'Failed')
    return 'Terminating'
  const reasons = status?.containerStatuses?.map(({ state }) => (state?.waiting ?? state?.terminated)?.reason)
  return reasons?.find(Boolean) ?? status?.reason ?? status?.phase ?? ''
}

function eventColumns(group: string): Column[] {
  const [subject, text] = group ? ['regarding', 'note'] : ['involvedObject', 'message']
  const about = (event: Stored, field: string): string => String(firstAt(event, `.${subject}.${field}`))
  return [
    at('Last Seen', '.metadata.creationTimestamp', 'date'),
    at('Type', '.type'),
    at('Reason', '.reason'),
    computed<Stored>('Object', (event) => `${about(event, 'kind').toLowerCase()}/${about(event, 'name')}`),
    at('Message', `.${text}`),
  ]
}

const pathStep =
  /\.((?:\\.|[^.[])+)|\['([^']*)'\]|\[(-?\d+|\*)\]|\[\?\(@(\S+?)\s*(==|!=)\s*["']?(.*?)["']?\)\]/g

/** The first value at a JSONPath of fields, indexes and filters. */
export function firstAt(object: unknown, jsonPath: string): unknown {
  let values = [object]
  for (const [, dotted, quoted, index, filtered, operator, wanted] of jsonPath.matchAll(pathStep)) {
    const field = dotted?.replaceAll('\\', '') ?? quoted
    values = values.flatMap((value): unknown[] => {
      if (field !== undefined) return isFields(value) ? [own(value, field)] : []
      if (!isList(value)) return []
      if (!filtered) return index === '*' ? value : [value.at(Number(index))]
      return value.filter((item) => (String(firstAt(item, filtered)) === wanted) === (operator === '=='))
    })
  }
  return values.find((value) => value !== undefined)
}

/** Each row holds below its number of seconds, and gives the units to show. */
const precisions: [below: number, ...units: (keyof typeof seconds)[]][] = [
  [120, 's'],
  [600, 'm', 's'],
  [3 * 3600, 'm'],
  [8 * 3600, 'h', 'm'],
  [48 * 3600, 'h'],
  [8 * 86_400, 'd', 'h'],
  [730 * 86_400, 'd'],
  [Infinity, 'y', 'd'],
]
const seconds = { s: 1, m: 60, h: 3600, d: 86_400, y: 365 * 86_400 }

function age(ms: number): string {
  const total = Math.max(0, Math.floor(ms / 1000))
  const [, large = 's', small] = precisions.find(([below]) => total < below) ?? []
  const rest = small ? Math.floor((total % seconds[large]) / seconds[small]) : 0
  return `${Math.floor(total / seconds[large])}${large}${rest ? `${rest}${small}` : ''}`
}
