import { refuseUnknownOptions } from '../base/options.js'
import type * as Api from './client-types.js'

const call = ['signal', 'timeout'] as const
const list = [...call, 'namespace', 'selector', 'fieldSelector', 'metadataOnly'] as const
const write = [...call, 'fieldManager', 'dryRun'] as const

const optionNames = {
  get: call satisfies Names<Api.CallOptions>,
  list: list satisfies Names<Api.ListOptions>,
  watch: list satisfies Names<Api.WatchOptions>,
  create: [...write, 'fieldValidation'] satisfies Names<Api.CreateOptions>,
  update: [...write, 'fieldValidation', 'subresource'] satisfies Names<Api.UpdateOptions>,
  patch: [...write, 'fieldValidation', 'subresource', 'strategic'] satisfies Names<Api.PatchOptions>,
  apply: [...write, 'subresource', 'force'] satisfies Names<Api.ApplyOptions>,
  delete: [
    ...call,
    'dryRun',
    'uid',
    'resourceVersion',
    'propagation',
    'gracePeriodSeconds',
  ] satisfies Names<Api.DeleteOptions>,
  logs: [
    ...call,
    'container',
    'tailLines',
    'limitBytes',
    'previous',
    'timestamps',
  ] satisfies Names<Api.LogOptions>,
  followLogs: [...call, 'container'] satisfies Names<Api.LogOptions>,
}

type Names<Options> = readonly (keyof Options)[]

export type ClientMethod = keyof typeof optionNames

/** Refuses an option that this method of a client does not take. */
export function checkClientOptions(method: ClientMethod, options?: object): void {
  if (options) refuseUnknownOptions(`client.${method}`, options, optionNames[method])
}
