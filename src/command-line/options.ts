import { InvalidArgumentError, Option, type Command } from 'commander'
import { toMs } from '../base/duration.js'
import type { LoggerOptions } from '../observe/logger.js'
import type { WebhookOptions } from '../runtime/define/webhook-site.js'

export const moduleHelp =
  'a TypeScript or JavaScript file whose default export is a controller, an admission or a list of them; or "agents" or "notebooks"'

export interface LogFlags {
  logLevel: LoggerOptions['level']
  logFormat: LoggerOptions['format']
}

export interface ServingFlags {
  metricsBindAddress: string
  healthProbeBindAddress: string
}

export interface WebhookFlags {
  webhookBindAddress?: string
  webhookService?: string
  webhookUrl?: string
  webhookCertDir?: string
}

export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value]

export const wholeNumberFrom =
  (least: number, most = Infinity) =>
  (value: string): number => {
    if (/^\d+$/.test(value) && Number(value) >= least && Number(value) <= most) return Number(value)
    const range = most === Infinity ? `, ${least} or more` : ` from ${least} to ${most}`
    throw new InvalidArgumentError(`Give a whole number${range}.`)
  }

export const durationOption = (flag: string, description: string): Option =>
  new Option(`${flag} <duration>`, description).argParser((value) => {
    try {
      return toMs(value)
    } catch {
      throw new InvalidArgumentError('Write a duration like 500ms, 90s, 5m or 1h30m.')
    }
  })

/** It takes a list with commas, and may be repeated. */
export const watchNamespaceOption = (description: string): Option =>
  new Option('--watch-namespace <names>', description).argParser((value, earlier: string[] = []) => [
    ...earlier,
    ...value.split(/[\s,]+/).filter(Boolean),
  ])

export const withAccessOptions = (command: Command): Command =>
  command
    .option('--kubeconfig <path>', 'default: KUBECONFIG, then in-cluster, then ~/.kube/config')
    .option('--context <name>', "default: the kubeconfig's current context")

export const withLogOptions = (command: Command, level = 'info'): Command =>
  command
    .option('--log-level <level>', 'debug, info, warn, error or silent', level)
    .addOption(
      new Option('--log-format <format>', 'default: text on a terminal, otherwise json').choices([
        'json',
        'text',
      ]),
    )

/** `service` describes the Service that is used when the flag is left out. */
export const withWebhookOptions = (command: Command, service: string): Command =>
  command
    .option('--webhook-bind-address <address>', 'where to serve webhooks; 0 for nowhere; default: :9443')
    .option(
      '--webhook-service <namespace/name>',
      `the Service that the API server calls; default: ${service}`,
    )
    .option('--webhook-url <url>', 'what the API server calls, if the manager is outside the cluster')
    .option(
      '--webhook-cert-dir <folder>',
      'has tls.crt, tls.key and perhaps ca.crt; default: the manager makes its own',
    )

export const webhookOptionsIn = (flags: WebhookFlags): WebhookOptions => ({
  address: flags.webhookBindAddress,
  service: flags.webhookService,
  url: flags.webhookUrl,
  certDir: flags.webhookCertDir,
})

export const withServingOptions = (command: Command): Command =>
  command
    .option('--metrics-bind-address <address>', 'where to serve /metrics; 0 for nowhere', ':8080')
    .option(
      '--health-probe-bind-address <address>',
      'where to serve /healthz and /readyz; 0 for nowhere',
      ':8081',
    )
