import { appendFile, readFile, writeFile } from 'node:fs/promises'
import { isSeq, parseDocument, type Document } from 'yaml'
import { messageOf, UsageError } from '../../base/usage-error.js'
import { decodeText } from '../../kube/text.js'
import { Accepted } from '../../testing/check/accepted.js'
import type { Finding } from '../../testing/index.js'

/** A file that cannot be written should not be found out at the end. */
export async function openToAccept(file: string | undefined): Promise<string> {
  if (file === undefined) throw new UsageError('--accept-all needs a file to write to. Add --accepted FILE.')
  await appendFile(file, '').catch((error: unknown) => {
    throw new UsageError(`Cannot write ${file}: ${messageOf(error)}. Choose another place.`)
  })
  return file
}

/** The file keeps its entries and its comments. Resolves to the findings that still count. */
export async function accept(file: string, findings: readonly Finding[]): Promise<Finding[]> {
  const acceptable = findings.filter(canBeAccepted)
  if (acceptable.length > 0) {
    const document: Document = parseDocument(decodeText(await readFile(file)))
    if (!isSeq(document.contents)) document.contents = document.createNode([])
    for (const entry of Accepted.entriesFor(acceptable)) document.add(document.createNode(entry))
    await writeFile(file, document.toString({ lineWidth: 0 }))
    console.log(`\nAccepted in ${file}: ${acceptable.length}. Give each a reason there.`)
  }
  const left = findings.filter((each) => !acceptable.includes(each))
  if (left.length > 0) console.log(`\nNot accepted, since faults were left untried: ${left.length}.`)
  return left
}

/** Any other failure of the undisturbed run leaves nothing to compare with, so no fault was tried. */
const canBeAccepted = ({ plan, cause }: Finding): boolean =>
  plan === 'undisturbed'
    ? /^(leak|missing-permission):/.test(cause)
    : !/^(not-reached|round-trip)/.test(cause)
