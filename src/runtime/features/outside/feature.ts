// Resources outside the cluster: `ctx.ensure`, and the finalizer that deletes what it has made.
import type { KubeObject } from '../../../kube/kind.js'
import { forgetAnnotation } from '../../ownership/marks.js'
import { labelOf } from '../../ownership/outside-record.js'
import type { ControllerDeps } from '../../reconcile/deps.js'
import type { Feature } from '../../reconcile/feature.js'
import type { Reconciliation } from '../../reconcile/reconciliation.js'
import { conclude } from './conclude.js'
import { hasFinalizer, Ledger } from './ledger.js'
import { recallDesired, release } from './release.js'
import { Service } from './service.js'
import { Visit } from './visit.js'

export function outsideFeature(deps: ControllerDeps): Feature {
  const { outside = [], finalizer, takeOver } = deps.config.options
  const services = outside.map((resource) => new Service(deps, resource))
  const usersFinalizers = finalizer ? [finalizer.name, ...(takeOver?.finalizers ?? [])] : []
  const awaitsCleanup = ({ metadata }: KubeObject): boolean =>
    usersFinalizers.some((name) => metadata.finalizers?.includes(name))
  const visits = new WeakMap<Reconciliation, Visit>()

  return {
    async before(run, owner) {
      const ledger = new Ledger(run)
      await forgetAsAsked(run, ledger, owner)
      if (!owner.metadata.deletionTimestamp) await ledger.mend(run.reconciled.require())
      return undefined
    },

    extend(run, ctx) {
      const visit = new Visit(run, services, ctx)
      visits.set(run, visit)
      Object.assign(ctx, { ensure: visit.ensure.bind(visit) })
      return { after: (_, outcome) => conclude(visit, outcome) }
    },

    cleanup(run) {
      const owner = run.reconciled.require()
      if (!hasFinalizer(owner) || awaitsCleanup(owner)) return undefined
      return async () => {
        const visit = visits.get(run)
        if (!visit) return
        await recallDesired(visit)
        await visit.inTurn(() => release(visit))
      }
    },

    // The user's cleanup has ended, and the removal of its finalizer is our own write, which queues nothing.
    ended({ reconciled: { key, loaded, current } }) {
      const isOurTurn = loaded && current && awaitsCleanup(loaded) && !awaitsCleanup(current)
      if (isOurTurn && current.metadata.deletionTimestamp && hasFinalizer(current))
        deps.queue.add(key, 'requeue')
    },
  }
}

async function forgetAsAsked(
  { deps, reporter }: Reconciliation,
  ledger: Ledger,
  owner: KubeObject,
): Promise<void> {
  const { annotations, deletionTimestamp } = owner.metadata
  const labels = annotations?.[forgetAnnotation]?.split(',')
  if (!labels) return
  // Until then the request stands. A manifest that kept it would otherwise make another resource at each apply.
  if (!deletionTimestamp && deps.status.read(owner).standing?.state !== 'Stalled') return
  const named = labels.filter((label) => ledger.entry(label))
  const what = named.map((label) => `${label} ${ledger.held(label)?.id ?? 'of unknown id'}`).join(', ')
  if (what) reporter.warn('OutsideForgotten', `As asked, it leaves behind ${what}`)
  if (named.length < labels.length) {
    const known = ledger.entries.map(labelOf).join(', ') || 'none'
    reporter.warn(
      'UnknownResource',
      `${forgetAnnotation} names an unknown resource. The object has ${known}.`,
    )
  }
  await ledger.forget(new Set(named))
}
