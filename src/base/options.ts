import { UsageError } from './usage-error.js'

/** Catches a misspelt option in a module that no type checker has seen. */
export function refuseUnknownOptions(where: string, options: object, known: readonly string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name))
  if (!unknown) return
  const choices = known.length > 0 ? `The options are ${known.join(', ')}.` : 'It takes none.'
  throw new UsageError(`${where}: there is no option "${unknown}". ${choices}`)
}
