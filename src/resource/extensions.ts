import { equal } from '../kube/json.js'
import {
  intOrString,
  preserve,
  refuseField,
  validations,
  type Field,
  type OpenApiSchema,
} from './open-api.js'

const listType = 'x-kubernetes-list-type'
const listMapKeys = 'x-kubernetes-list-map-keys'
const mapType = 'x-kubernetes-map-type'

const isOneOf = (value: unknown, ...choices: unknown[]): boolean => choices.includes(value)

/** For each keyword that `.meta()` may set: whether the server takes it on a node, and what to do if not. */
const keywords = new Map<string, [holds: (value: unknown, node: OpenApiSchema) => boolean, fix: string]>([
  [validations, [() => true, '']],
  [preserve, [(value) => value === true, 'Set it to true, or leave it out.']],
  [intOrString, [(value, node) => value === false || !node[preserve], 'Use z.union([z.int(), z.string()]).']],
  [
    'x-kubernetes-embedded-resource',
    [
      (value, node) =>
        value === false ||
        (node.type === 'object' && Boolean(node[preserve] ?? Object.keys(node.properties ?? {})[0])),
      'Put it on freeForm(), or on an object with fields.',
    ],
  ],
  [
    mapType,
    [
      (value, { type }) => type === 'object' && isOneOf(value, 'atomic', 'granular'),
      "Put 'atomic' or 'granular' on an object.",
    ],
  ],
  [
    listType,
    [
      (value, { items, [listMapKeys]: keys }) =>
        items !== undefined &&
        (value === 'atomic' ||
          (!items.nullable && (value === 'set' ? isAtomic(items) : value === 'map' && keys !== undefined))),
      "Put 'atomic' on a list, or 'set' on a list of plain or atomic values, or use listMapKeys. Only in the first may an item be null.",
    ],
  ],
  [
    listMapKeys,
    [
      (value) => Array.isArray(value) && value.length > 0 && equal(value, [...new Set(value)]),
      'Name at least one key, and each only once.',
    ],
  ],
])

const isAtomic = (node: OpenApiSchema): boolean =>
  node.type === 'object' ? node[mapType] === 'atomic' : isOneOf(node[listType], undefined, 'atomic')

export function checkExtensions({ node, path }: Field): void {
  for (const [key, value] of Object.entries(node)) {
    if (!key.startsWith('x-kubernetes-')) continue
    const [holds, fix] = keywords.get(key) ?? [() => false, `Use one of: ${[...keywords.keys()].join(', ')}.`]
    if (!holds(value, node)) refuseField(path, `${key}: ${JSON.stringify(value)} here`, fix)
  }
}
