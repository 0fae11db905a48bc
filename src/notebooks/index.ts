/**
 * The notebook validator: it builds an image, runs a Jupyter notebook in it and compares the outputs.
 *
 * @packageDocumentation
 */
export { createNotebookControllers } from './controllers/controller.js'
export { validateNotebook, type ValidateNotebookOptions } from './local/validate.js'
export { fetchExecutedNotebook, type ExecutedNotebook } from './runner/logged-notebook.js'
export type { NotebookChecks } from './runner/request.js'
export type { NotebookReport } from './runner/report.js'
export { NotebookValidationJob } from './resources/resource.js'
export type { NotebookOptions } from './settings.js'
