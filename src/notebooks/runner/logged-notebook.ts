import { gunzipSync } from 'node:zlib'
import type { Client, ObjectRef } from '../../index.js'
import { Pod } from '../../kube/kinds.js'
import { UsageError } from '../../observe/index.js'
import { NotebookValidationJob } from '../resources/resource.js'
import { findReport, receiptFor, runnerContainer, runnerOf } from './report.js'

const prefix = 'executed-notebook: '
/** A notebook can write to its pod's log too, so what unpacks from there needs a limit. */
const maxOutputLength = 500 * 2 ** 20

/** The executed notebook of a job. */
export interface ExecutedNotebook {
  /** The text of an `.ipynb` file. */
  content: string
  /** How many outputs were replaced by a note, to keep the notebook within the size limit. */
  outputsLeftOut: number
}

/**
 * Reads the executed notebook of a finished job from its pod's log. If there is none, it throws a `UsageError`
 * that says why.
 *
 * @example
 * const { content } = await fetchExecutedNotebook(client, 'tides')
 */
export async function fetchExecutedNotebook(client: Client, ref: ObjectRef): Promise<ExecutedNotebook> {
  const job = await client.get(NotebookValidationJob, ref)
  if (!job)
    throw new UsageError(
      `There is no NotebookValidationJob ${typeof ref === 'string' ? `${ref} in namespace ${client.namespace}` : 'of that name'}. Check its name and namespace.`,
    )
  const { name, namespace } = job.metadata
  const { completionTime, validationPodName, executedNotebook, message } = job.status ?? {}
  if (!completionTime) throw new UsageError(`Job ${name} has not finished. Wait for it, and try again.`)
  if (executedNotebook?.claimName)
    throw new UsageError(
      `Job ${name} wrote its notebook to ${executedNotebook.path} on the claim ${executedNotebook.claimName}. Read it from there.`,
    )
  if (!validationPodName || !executedNotebook)
    throw new UsageError(`Job ${name} left no executed notebook. It ended with: ${message}`)

  const pod = await client.get(Pod, { namespace, name: validationPodName })
  const log = pod ? await client.logs(pod, { container: runnerContainer }) : ''
  const logged = pod && findReport(log, runnerOf(pod)?.state?.terminated?.message)?.loggedNotebook
  const lines = log.split('\n').filter((line) => line.startsWith(prefix))
  const packed = lines.map((line) => line.slice(prefix.length)).join('')
  if (logged?.digest !== receiptFor(packed))
    throw new UsageError(
      `The log of pod ${validationPodName} is gone or incomplete. Run the job again, with spec.output if its notebook must outlast its pod.`,
    )
  const content = gunzipSync(Buffer.from(packed, 'base64'), { maxOutputLength }).toString()
  return { content, outputsLeftOut: logged.outputsLeftOut }
}
