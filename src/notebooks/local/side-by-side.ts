// What ../assets/runner/side_by_side.py writes.
import { readFile } from 'node:fs/promises'
import { z } from 'zod'

const cell = z.object({
  index: z.int(),
  kind: z.string(),
  source: z.string(),
  /** Each has its text by stream name, by MIME type, or under `error`. */
  outputs: z.array(z.record(z.string(), z.string())),
})

/** A cell of the notebook, its golden cell, or both. */
const row = z.object({
  actual: cell.optional(),
  golden: cell.optional(),
  status: z.enum(['Success', 'Failure', 'Skipped']).optional(),
  duration: z.string().optional(),
  failure: z.object({ message: z.string(), detail: z.string() }).optional(),
  matches: z.boolean(),
  whyNotCompared: z.string().optional(),
  /** For each picture that differs, a PNG in base64 that shows where. */
  overlays: z.array(z.string()),
  diff: z.string().optional(),
})

export type Cell = z.output<typeof cell>
export type Row = z.output<typeof row>

/** A notebook that never ran has no file, and so no rows. */
export const readRows = async (file: string): Promise<Row[]> =>
  z.array(row).parse(JSON.parse(await readFile(file, 'utf8').catch(() => '[]')))
