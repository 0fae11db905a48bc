import { access } from 'node:fs/promises'
import { join } from 'node:path'
import { messageOf } from '../../observe/index.js'
import { freePort } from '../ports.js'
import { Endpoint } from './endpoint.js'
import type { Keeper } from './keeper.js'

export const controlPlanePrograms = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl'] as const
type Programs = Record<(typeof controlPlanePrograms)[number], string>

/** The address of the `kubernetes` Service. */
export const apiServiceAddress = '10.96.0.1'

// etcd has no password, so it listens on sockets in the private directory. It insists on a port in their names.
const etcdUrl = 'unix://etcd.sock:0'

/** etcd, kube-apiserver and kube-controller-manager. */
export class ControlPlane extends Endpoint {
  kubeconfig = ''

  constructor(
    private readonly keeper: Keeper,
    private readonly programs: Programs,
    private readonly extraApiServerFlags: readonly string[],
  ) {
    super()
  }

  async start(): Promise<void> {
    this.#writeCredentials()
    await this.startEtcd()
    await this.#startApiServerOnFreePort()
    this.kubeconfig = this.keeper.write('kubeconfig', this.kubeconfigText)
    await this.startControllerManager()
  }

  async startEtcd(): Promise<void> {
    this.keeper.run('etcd', this.programs.etcd, [
      '--data-dir=etcd',
      `--listen-client-urls=${etcdUrl}`,
      `--advertise-client-urls=${etcdUrl}`,
      '--listen-peer-urls=unix://etcd-peer.sock:0',
      '--enable-grpc-gateway=false',
      '--unsafe-no-fsync',
      // A lone member still waits out an election before it serves.
      '--heartbeat-interval=20',
      '--election-timeout=100',
    ])
    await this.keeper.until(['etcd'], () => access(join(this.keeper.directory, 'etcd.sock:0')))
  }

  async startApiServer(): Promise<void> {
    this.keeper.run('kube-apiserver', this.programs['kube-apiserver'], [
      `--etcd-servers=${etcdUrl}`,
      '--bind-address=127.0.0.1',
      `--secure-port=${this.port}`,
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none', // an Endpoints object may not hold a loopback address
      '--service-cluster-ip-range=10.96.0.0/16',
      '--tls-cert-file=server.crt',
      '--tls-private-key-file=server.key',
      '--client-ca-file=ca.crt',
      '--token-auth-file=tokens.csv',
      '--authorization-mode=RBAC',
      '--service-account-issuer=https://kubernetes.default.svc',
      '--service-account-key-file=service-accounts.key',
      '--service-account-signing-key-file=service-accounts.key',
      '--kubelet-client-certificate=server.crt',
      '--kubelet-client-key=server.key',
      '--kubelet-preferred-address-types=InternalIP',
      '--allow-privileged',
      '--disable-admission-plugins=TaintNodesByCondition', // only the node life-cycle controller lifts that taint
      ...this.extraApiServerFlags,
    ])
    await this.keeper.until(['kube-apiserver', 'etcd'], () => this.send('GET', '/readyz'))
  }

  /** Resolves once it is at work, which shows when it puts back a service account that we take away. */
  async startControllerManager(): Promise<void> {
    const account = (namespace: string) => `/api/v1/namespaces/${namespace}/serviceaccounts/default`
    await this.send('DELETE', account('kube-node-lease')).catch(() => {})
    this.keeper.run('kube-controller-manager', this.programs['kube-controller-manager'], [
      '--kubeconfig=kubeconfig',
      '--leader-elect=false',
      '--secure-port=0',
      '--root-ca-file=ca.crt',
      '--kube-api-qps=5000',
      '--kube-api-burst=5000',
      '--resource-quota-sync-period=10s',
      '--flex-volume-plugin-dir=flex-volumes', // the default is created under /usr
      // On a busy machine a late heartbeat must not evict a test's pods.
      '--controllers=*,-nodelifecycle',
    ])
    await this.keeper.until(['kube-controller-manager'], () =>
      Promise.all(['default', 'kube-node-lease'].map((namespace) => this.send('GET', account(namespace)))),
    )
  }

  async #startApiServerOnFreePort(): Promise<void> {
    for (let tries = 1; ; tries++) {
      this.port = await freePort()
      try {
        return await this.startApiServer()
      } catch (error) {
        // Someone else may take the port between our look and the server's start.
        if (tries === 5 || !messageOf(error).includes('address already in use')) throw error
      }
    }
  }

  #writeCredentials(): void {
    const hosts = ['127.0.0.1', 'localhost', apiServiceAddress, 'kubernetes.default.svc']
    const server = this.authority.issue('kube-apiserver', { hosts })
    this.keeper.write('ca.crt', this.authority.cert)
    this.keeper.write('server.crt', server.cert)
    this.keeper.write('server.key', server.key)
    this.keeper.write('service-accounts.key', this.authority.issue('service-accounts', {}).key)
    this.keeper.write('tokens.csv', `${this.token},admin,admin,system:masters\n`)
  }
}
