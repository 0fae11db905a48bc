import { isFields, type Fields } from '../../kube/json.js'
import { startSpan } from '../../observe/tracing.js'

/** Runs a review in a span, which continues the API server's trace if that has one. A denial is no error. */
export async function traceReview(
  name: string,
  { operation, namespace, name: object }: Fields,
  headers: object,
  respond: () => Fields | undefined | Promise<Fields | undefined>,
): Promise<Fields | undefined> {
  const text = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined)
  const span = startSpan(() => ({
    name,
    kind: 'SERVER',
    parent: { headers },
    attributes: {
      'k8s.namespace.name': text(namespace),
      'evenkeel.object.name': text(object),
      'evenkeel.admission.operation': text(operation),
    },
  }))
  if (!span) return respond()
  const response = await span.run(respond)
  const { allowed, status, result } = response ?? {}
  const { code, message } = [status, result].find(isFields) ?? {}
  span.end(
    { 'evenkeel.admission.allowed': typeof allowed === 'boolean' ? allowed : undefined },
    code === 403 ? undefined : text(message),
  )
  return response
}
