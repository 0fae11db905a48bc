/** Gives the object that has this resourceVersion, if the watcher holds it already. */
export type KnownVersions<T> = (resourceVersion: string) => T | undefined

const versionField = '"resourceVersion":"'
const echoTypes = [
  { type: 'MODIFIED', start: '{"type":"MODIFIED"' },
  { type: 'ADDED', start: '{"type":"ADDED"' },
] as const

/** Most of a controller's events repeat the answers to its own writes. This recognises one without parsing it. */
export function echoIn<T>(
  line: string,
  known: KnownVersions<T>,
): { type: 'ADDED' | 'MODIFIED'; object: T } | undefined {
  const type = echoTypes.find(({ start }) => line.startsWith(start))?.type
  const at = line.indexOf(versionField) + versionField.length
  if (!type || at < versionField.length) return undefined
  const object = known(line.slice(at, line.indexOf('"', at)))
  // Every object has the field, so where there is only one, it is not some user's data.
  return object && !line.includes(versionField, at) ? { type, object } : undefined
}
