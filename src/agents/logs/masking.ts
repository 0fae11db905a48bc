import { ApiError, type Client } from '../../index.js'
import { Secret, type Pod } from '../../kube/kinds.js'
import { cutMark } from '../decide/report.js'

export type Mask = (text: string) => string

const shortestSecret = 4

/** Hides the values of the Secrets that a pod was given. `undefined` if one of them cannot be read. */
export async function maskFor(client: Client, pod: Pod): Promise<Mask | undefined> {
  const values: string[] = []
  for (const { name, keys, optional } of secretsOf(pod)) {
    try {
      const secret = await client.get(Secret, { namespace: pod.metadata.namespace, name })
      if (!secret && !optional) return undefined
      for (const [key, value] of Object.entries(secret?.data ?? {}))
        if (keys?.includes(key) ?? true) values.push(Buffer.from(value, 'base64').toString())
    } catch (error) {
      if (error instanceof ApiError && error.code === 403) return undefined
      throw error
    }
  }
  return maskOfValues(values)
}

export function maskOfValues(values: string[]): Mask {
  const lines = values.flatMap((value) => value.split('\n').map((line) => line.trim()))
  const forms = new Set(lines.filter((line) => line.length >= shortestSecret).flatMap(formsOf))
  const longestFirst = [...forms].sort((a, b) => b.length - a.length)
  return (text) => {
    const masked = longestFirst.reduce((rest, form) => rest.replaceAll(form, '***'), text)
    return masked.split(cutMark).reduce((before, after) => joinAtCut(before, after, longestFirst))
  }
}

/** A cut may have left only the start or the end of a value. */
function joinAtCut(before: string, after: string, forms: string[]): string {
  let [start, end] = [0, 0]
  for (const form of forms)
    for (let length = shortestSecret; length < form.length; length++) {
      if (before.endsWith(form.slice(0, length))) start = Math.max(start, length)
      if (after.startsWith(form.slice(-length))) end = Math.max(end, length)
    }
  return (start ? `${before.slice(0, -start)}***` : before) + cutMark + (end ? '***' : '') + after.slice(end)
}

/** As a value is printed, and as JSON, a URL and base64 have it. */
function formsOf(value: string): string[] {
  const inJson = (text: string): string => JSON.stringify(text).slice(1, -1)
  return [
    value,
    inJson(value),
    inJson(inJson(value)),
    encodeURIComponent(value),
    Buffer.from(value).toString('base64'),
    ...[0, 1, 2].map((bytesBefore) => withinBase64(value, bytesBefore)),
  ]
}

/** The characters that depend on the value alone, when it is encoded with other text, as in `user:password`. */
function withinBase64(value: string, bytesBefore: number): string {
  const bytes = Buffer.from(' '.repeat(bytesBefore) + value)
  return bytes.toString('base64').slice(Math.ceil((bytesBefore * 4) / 3), Math.floor((bytes.length * 4) / 3))
}

/** From the pod itself, since the Agent and its provider may have changed since it was made. */
function secretsOf({ spec }: Pod): { name: string; keys?: string[]; optional?: boolean }[] {
  const { containers = [], volumes = [] } = spec ?? {}
  const references = [
    ...containers.flatMap(({ envFrom = [] }) => envFrom.map(({ secretRef }) => secretRef)),
    ...containers.flatMap(({ env = [] }) =>
      env.map(
        ({ valueFrom }) =>
          valueFrom?.secretKeyRef && { ...valueFrom.secretKeyRef, keys: [valueFrom.secretKeyRef.key] },
      ),
    ),
    ...volumes.map(
      ({ secret }) =>
        secret && {
          name: secret.secretName,
          optional: secret.optional,
          keys: secret.items?.map(({ key }) => key),
        },
    ),
  ]
  return references.flatMap((reference) => (reference?.name ? [{ ...reference, name: reference.name }] : []))
}
