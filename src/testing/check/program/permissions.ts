import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { parseRequest, resourceOf, type ProxiedRequest } from '../../proxy/request.js'
import type { Upstream } from '../../proxy/upstream.js'
import type { Project } from '../kubebuilder/project.js'
import { problem } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'

export interface Refusal {
  request: ProxiedRequest
  /** It would have granted more than the manager has. */
  isEscalation: boolean
}

/** Sends requests as the manager's service account. One that its roles forbid is noted, and then goes through. */
export const asManager = (
  upstream: Upstream,
  { manager }: Project,
  onRefusal: (refusal: Refusal) => void,
): Upstream => ({
  ...upstream,
  async send(method, path, headers, body) {
    const user = `system:serviceaccount:${manager.namespace}:${manager.serviceAccount}`
    const sendAsManager = () => upstream.send(method, path, { 'impersonate-user': user, ...headers }, body)
    const response = await sendAsManager()
    if (response.statusCode !== 403) return response
    const message = await text(response)
    const isEscalation = message.includes('attempting to grant RBAC permissions')
    // A quota or a webhook has refused it, and will again.
    if (!isEscalation && !message.includes(`User \\"${user}\\" cannot`)) return sendAsManager()
    onRefusal({ request: parseRequest(method, path, headers?.['content-type']?.toString()), isEscalation })
    return upstream.send(method, path, headers, body)
  },
})

export function problemsOf(refusals: readonly Refusal[], { folder }: Project): Problem[] {
  const roles = join(folder, 'config', 'rbac')
  const subjectOf = ({ request }: Refusal): string =>
    [resourceOf(request), request.subresource].filter(Boolean).join('/') || request.path
  return [...new Set(refusals.map(subjectOf))].sort().map((subject) => {
    const own = refusals.filter((each) => subjectOf(each) === subject)
    const verbs = [...new Set(own.map(({ request: { verb } }) => (verb === 'apply' ? 'patch' : verb)))].sort()
    const { group = '', resource = '', subresource = '' } = own[0]?.request ?? {}
    const rule = resource
      ? `groups=${group || '""'},resources=${[resource, subresource].filter(Boolean).join('/')}`
      : `urls=${subject}`
    return problem(
      'missing-permission',
      own.every(({ isEscalation }) => isEscalation)
        ? `A write to ${subject} grants permissions that ${roles} does not give the manager itself. Add markers for those, and run "make manifests"`
        : `${roles} forbids ${verbs.join(', ')} on ${subject}. Add "// +kubebuilder:rbac:${rule},verbs=${verbs.join(';')}", and run "make manifests"`,
    )
  })
}
