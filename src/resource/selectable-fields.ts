import { UsageError } from '../base/usage-error.js'
import { nodeAt, type OpenApiSchema } from './open-api.js'

const most = 8

export function checkSelectableFields(
  where: string,
  paths: readonly string[] = [],
  root: OpenApiSchema,
): void {
  if (paths.length > most || new Set(paths).size < paths.length)
    throw new UsageError(`${where} may name at most ${most} fields, and each only once. Remove the others.`)
  const isPlain = (path: string) =>
    /^\.(spec|status)\./.test(path) &&
    ['string', 'integer', 'boolean'].includes(nodeAt(root, path)?.type ?? '')
  const wrong = paths.find((path) => !isPlain(path))
  if (wrong !== undefined) {
    throw new UsageError(
      `${where} names ${JSON.stringify(wrong)}, which is no string, integer or boolean of the schema. Write a path like .spec.colour.`,
    )
  }
}
