// The log that a kubelet has of an agent's container.
import { ApiError, type Client } from '../../index.js'
import type { Pod } from '../../kube/kinds.js'
import { containerName } from '../decide/names.js'
import { agentOf } from '../decide/pod-result.js'

const mostBytes = 64 * 2 ** 20
const linesOfLargeLog = 10_000
/** A first line that comes sooner than this is taken for the agent's first. */
const startUpMs = 5000

/** `undefined` once the kubelet has removed the container, which it may say in place of the log. */
export async function readPodLog(client: Client, pod: Pod): Promise<PodLog | undefined> {
  const options = { container: containerName, limitBytes: mostBytes }
  try {
    const whole = await client.logs(pod, options)
    if (isRemoved(whole)) return undefined
    if (Buffer.byteLength(whole) < mostBytes) return { text: whole, gap: await gapAtStart(client, pod) }
    const text = await client.logs(pod, { ...options, tailLines: linesOfLargeLog })
    return { text, gap: 'The log is over 64 MiB, so only its last 10,000 lines were read.' }
  } catch (error) {
    if (error instanceof ApiError && (error.code === 400 || error.code === 404)) return undefined
    throw error
  }
}

export interface PodLog {
  text: string
  /** What is missing before the text, as a sentence. */
  gap?: string
}

export const isRemoved = (log: string): boolean => log.startsWith('unable to retrieve container logs')

/** A kubelet serves only the newest file of a log that it has rotated, and does not say that it has. */
export async function gapAtStart(client: Client, pod: Pod): Promise<string | undefined> {
  const rotated = 'is lost, since the kubelet has then rotated the log (at 10 MiB by default).'
  const { running, terminated } = agentOf(pod)?.state ?? {}
  const start = await client.logs(pod, { container: containerName, timestamps: true, limitBytes: 40 })
  if (!start) return terminated && `The log is empty. If the agent printed anything, that ${rotated}`
  const [time = ''] = start.split(' ')
  const late = Date.parse(time) - Date.parse((running ?? terminated)?.startedAt ?? '')
  if (!/^\d{4}-.*T/.test(time) || !(late > startUpMs)) return undefined
  return `The log begins ${Math.floor(late / 1000)} s after the agent. If it printed anything sooner, that ${rotated}`
}

export const linesOf = (log: string): string[] => (log ? log.replace(/\n$/, '').split('\n') : [])
