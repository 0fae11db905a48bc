import { randomBytes } from 'node:crypto'
import { text } from 'node:stream/consumers'
import { ApiError } from '../../../failure/api-error.js'
import { classifyApiError } from '../../../failure/classify-api-error.js'
import type { Client } from '../../../kube/client-types.js'
import { statusIn } from '../../../kube/response-error.js'
import { ClusterRole, ClusterRoleBinding } from '../../../kube/kinds.js'
import type { Definition } from '../../../runtime/define/definitions.js'
import { rulesFor } from '../../../runtime/rbac/roles.js'
import { untilInForce } from '../../least-privilege.js'
import { isWrite, parseRequest, resourceOf, type ProxiedRequest } from '../../proxy/request.js'
import type { Upstream } from '../../proxy/upstream.js'
import { problem } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'

/** A user that has the controllers' generated permissions. */
export interface GeneratedUser {
  name: string
  remove(): Promise<unknown>
}

export async function createGeneratedUser(
  { kubeconfig, admin }: { kubeconfig: string; admin: Client },
  definitions: readonly Definition[],
): Promise<GeneratedUser> {
  const name = `evenkeel-check-${randomBytes(5).toString('hex')}`
  const rules = rulesFor(definitions)
  await admin.create(ClusterRole, { metadata: { name }, rules })
  await admin.create(ClusterRoleBinding, {
    metadata: { name },
    roleRef: { apiGroup: ClusterRole.group, kind: ClusterRole.kind, name },
    subjects: [{ kind: 'User', name }],
  })
  if (rules[0]) await untilInForce(kubeconfig, name, rules[0])
  return {
    name,
    remove: () => Promise.all([admin.delete(ClusterRoleBinding, name), admin.delete(ClusterRole, name)]),
  }
}

/** The requests of one run that the generated permissions do not allow. */
export class Denials {
  readonly #denied: ProxiedRequest[] = []
  readonly #refusedWatches = new Set<string>()
  readonly #written = new Set<string>()

  /** Sends each request as the user. One that only an administrator may send is recorded, and goes through. */
  asUser(user: string, upstream: Upstream): Upstream {
    const send: Upstream['send'] = async (method, path, headers, body) => {
      const request = parseRequest(method, path)
      const response = await upstream.send(method, path, { ...headers, 'impersonate-user': user }, body)
      if (response.statusCode !== 403) {
        if (isWrite(request)) this.#written.add(resourceOf(request))
        return response
      }
      // Declared kinds may always be watched. The runtime tries to see quotas, pods and Events, and does without.
      if (request.verb === 'watch') this.#refusedWatches.add(request.path)
      if (!isWrite(request) && (this.#refusedWatches.has(request.path) || request.resource === 'events'))
        return response
      const refusal = classifyApiError(new ApiError(statusIn(await text(response), 403)))
      const asAdministrator = await upstream.send(method, path, headers, body)
      // A full quota or a terminating namespace refuses everyone, but may be gone by the second request.
      if (refusal.class === 'Terminal' && asAdministrator.statusCode !== 403) this.#denied.push(request)
      return asAdministrator
    }
    return { ...upstream, send }
  }

  problems(isIgnored: (resource: string) => boolean): Problem[] {
    const verbs = new Map<string, Set<string>>()
    for (const request of this.#denied) {
      const resource = resourceOf(request)
      // The runtime reads before it writes, and goes on if it may not.
      if (
        isIgnored(resource) ||
        (request.verb === 'get' && !request.subresource && this.#written.has(resource))
      )
        continue
      const subject = [resource, request.subresource].filter(Boolean).join('/') || request.path
      verbs.set(subject, (verbs.get(subject) ?? new Set<string>()).add(request.verb))
    }
    return [...verbs].map(([subject, denied]) =>
      problem(
        'missing-permission',
        `The generated RBAC forbids ${[...denied].sort().join(', ')} on ${subject}. Declare it in owns, watches, reads, verbs or rules`,
      ),
    )
  }
}
