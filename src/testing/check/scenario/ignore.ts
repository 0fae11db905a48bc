import { UsageError } from '../../../observe/index.js'

/** Whether a field of a kind is left out of comparisons. With no path, whether the whole kind is left out. */
export type Ignored = (kind: string, path?: string) => boolean

/** The fakes are compared as one more object, of this kind. */
export const fakesKind = 'fakes'

export function ignoring(patterns: readonly string[]): Ignored {
  const rules = patterns.map((pattern) => {
    const [, kind, path] = /^(?:([A-Z]\w*|fakes)(?::|$))?(.*)$/.exec(pattern) ?? []
    if (!kind && !/^[\w*]/.test(path ?? ''))
      throw new UsageError(
        `Cannot ignore "${pattern}". Write it like status.note, Greeting:status.note or Secret.`,
      )
    const literal = path?.replace(/[^\w*]/g, '\\$&').replaceAll('*', '.*')
    return { kind, field: literal ? new RegExp(`^${literal}($|\\.)`) : undefined }
  })
  return (kind, path) =>
    rules.some(
      (rule) =>
        (rule.kind ?? kind) === kind && (!rule.field || (path !== undefined && rule.field.test(path))),
    )
}
