/**
 * The notebook validator: it builds an image, runs a Jupyter notebook in it and compares the outputs.
 *
 * @packageDocumentation
 */
export { createNotebookControllers } from './controller.js'
export { validateNotebook, type ValidateNotebookOptions } from './local.js'
export type { NotebookReport } from './report.js'
export { NotebookValidationJob } from './resource.js'
export type { NotebookOptions } from './settings.js'
