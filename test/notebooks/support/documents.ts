// Notebooks and jobs, written briefly.

/** A code cell. With `outputs` it counts as having been run. */
export const code = (source: string, { outputs, tags }: { outputs?: object[]; tags?: string[] } = {}) => ({
  cell_type: 'code',
  source,
  metadata: { tags },
  execution_count: outputs ? 1 : null,
  outputs: outputs ?? [],
})

export const markdown = (source: string) => ({ cell_type: 'markdown', source, metadata: {} })

export const stream = (text: string | string[], name = 'stdout') => ({ output_type: 'stream', name, text })

/** A string stands for a code cell. */
export const notebook = (cells: (string | object)[], kernel = 'python3') =>
  JSON.stringify({
    nbformat: 4,
    nbformat_minor: 4,
    metadata: { kernelspec: { name: kernel, display_name: kernel } },
    cells: cells.map((cell) => (typeof cell === 'string' ? code(cell) : cell)),
  })

export const job = (name: string, { podConfig = {}, ...spec }: Record<string, object | string> = {}) => ({
  metadata: { name },
  spec: {
    notebook: { git: { url: 'https://git.example.com/notebooks.git', ref: 'main' }, path: 'a.ipynb' },
    podConfig: { containerImage: 'jupyter:1', ...(podConfig as object) },
    ...spec,
  },
})

/** The widgets that a notebook has saved, by id. */
export const widgetsOf = ({ metadata }) => metadata.widgets['application/vnd.jupyter.widget-state+json'].state
