import { writeFile } from 'node:fs/promises'
import { createClient, type AccessOptions } from '../../index.js'
import { fetchExecutedNotebook } from '../index.js'

export interface FetchFlags extends AccessOptions {
  namespace?: string
  output?: string
}

export async function fetchNotebook(job: string, { output, ...access }: FetchFlags): Promise<void> {
  const client = createClient(access)
  // As `kubectl get -o name` prints it, or by its name alone.
  const name = job.replace(/^.*\//, '')
  const { content, outputsLeftOut } = await fetchExecutedNotebook(client, name).finally(() => client.close())
  if (output === undefined) process.stdout.write(content)
  else await writeFile(output, content)
  if (outputsLeftOut > 0)
    console.error(
      `Outputs left out for their size: ${outputsLeftOut}. A job with spec.output keeps them all.`,
    )
}
