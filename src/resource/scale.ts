import { refuseUnknownOptions } from '../base/options.js'
import { UsageError } from '../base/usage-error.js'
import { nodeAt, type OpenApiSchema } from './open-api.js'
import type { ScalePaths } from './resource-types.js'

/** The server accepts any path, and `kubectl scale` would then succeed and change nothing. */
export function checkScale(where: string, scale: ScalePaths | undefined, root: OpenApiSchema): void {
  if (!scale) return
  refuseUnknownOptions(where, scale, ['spec', 'status', 'selector'])
  const check = (option: keyof typeof scale, under: RegExp, type: string, example: string): void => {
    const path = String(scale[option])
    if (!under.test(path))
      throw new UsageError(`${where}.${option} is "${path}". Write a path like ${example}.`)
    const field = nodeAt(root, path)
    if (field?.type === type) return
    const problem = field ? `is not of type ${type}` : 'is not in the schema'
    const schema = type === 'integer' ? 'z.int()' : 'z.string()'
    throw new UsageError(`${where}.${option} names ${path}, which ${problem}. Declare it there as ${schema}.`)
  }
  check('spec', /^\.spec\./, 'integer', '.spec.replicas')
  check('status', /^\.status\./, 'integer', '.status.replicas')
  if (scale.selector !== undefined) check('selector', /^\.(spec|status)\./, 'string', '.status.selector')
}
