import { ApiError } from '../failure/api-error.js'
import type { Kind } from './kind.js'

export type Query = Record<string, string | number | boolean | undefined>

export function collectionPath(kind: Kind, namespace: string | undefined): string {
  const scope =
    kind.namespaced && namespace !== undefined ? `/namespaces/${segment(namespace, 'namespace')}` : ''
  return `${kind.group ? '/apis' : '/api'}/${kind.apiVersion}${scope}/${kind.plural}`
}

export function objectPath(
  kind: Kind,
  namespace: string | undefined,
  name: string | undefined,
  subresource?: string,
): string {
  const path = `${collectionPath(kind, namespace)}/${segment(name, `${kind.kind} name`)}`
  return subresource ? `${path}/${subresource}` : path
}

/** The namespace that a request is for. */
export const namespaceIn = (path: string): string | undefined => /\/namespaces\/([^/?]+)\//.exec(path)?.[1]

export const withoutQuery = (path: string): string => path.replace(/\?.*/, '')

export function withQuery(path: string, query: Query): string {
  let separator = '?'
  for (const name in query) {
    const value = query[name]
    if (value === undefined || value === '') continue
    path += `${separator}${name}=${encodeURIComponent(value)}`
    separator = '&'
  }
  return path
}

// The server decodes a path before it routes, so these would reach another object, or a whole collection.
function segment(value: string | undefined, what: string): string {
  if (value && value !== '.' && value !== '..' && !/[/%]/.test(value)) return encodeURIComponent(value)
  const message = `${JSON.stringify(value ?? '')} is not a valid ${what}. Give one that is not empty, . or .., with no / or %.`
  throw new ApiError({ code: 400, message })
}
