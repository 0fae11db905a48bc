import { controllersIn, type Definition } from '../define/definitions.js'

/** Replicas find each other by this name, so it must not change between releases. Admissions do not count. */
export function defaultLeaseName(definitions: readonly Definition[]): string {
  const names = controllersIn(definitions)
    .filter(({ options }) => options.inLeaseName ?? true)
    .map(({ name }) => name.toLowerCase().replace(/[^a-z\d]+/g, '-'))
  return `evenkeel-${names.sort().join('-') || 'webhooks'}`.slice(0, 253).replace(/-$/, '')
}
