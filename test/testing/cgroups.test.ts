import { expect, test } from 'vitest'
import { cgroupParents } from '../../src/testing/node/cgroups.js'

const mount = (root, at, type, options) =>
  `30 25 0:26 ${root} ${at} rw shared:4 - ${type} ${type} rw,${options}`
const parents = (mounts, own, delegated = {}) =>
  cgroupParents((path) => {
    if (path === '/proc/self/mountinfo') return mounts.join('\n')
    if (path === '/proc/self/cgroup') return own.join('\n')
    return `${delegated[path.replace('/cgroup.subtree_control', '')] ?? ''}\n`
  })

const unified = [mount('/', '/sys/fs/cgroup', 'cgroup2', 'nsdelegate')]

test('cgroup v2: the nearest ancestor that already hands down the controllers', () => {
  const delegated = {
    '/sys/fs/cgroup': 'cpuset cpu io memory pids',
    '/sys/fs/cgroup/user.slice': 'cpu memory pids',
    '/sys/fs/cgroup/user.slice/user-0.slice': 'memory pids',
  }
  expect(parents(unified, ['0::/user.slice/user-0.slice/session-1.scope'], delegated)).toEqual([
    { controllers: 'unified', path: '/sys/fs/cgroup/user.slice' },
  ])
})

test('cgroup v2: says what to turn on when none does', () => {
  expect(() => parents(unified, ['0::/'])).toThrow('write "+cpu +memory +pids"')
})

test('cgroup v1: our own group in each hierarchy, wherever that is mounted', () => {
  const mounts = [
    mount('/', '/sys/fs/cgroup', 'tmpfs', 'mode=755'),
    mount('/', '/sys/fs/cgroup/unified', 'cgroup2', 'nsdelegate'),
    mount('/', '/sys/fs/cgroup/systemd', 'cgroup', 'name=systemd'),
    mount('/', '/sys/fs/cgroup/cpu,cpuacct', 'cgroup', 'cpu,cpuacct'),
    mount('/docker/abc', '/sys/fs/cgroup/memory', 'cgroup', 'memory'),
    mount('/', '/sys/fs/cgroup/pids', 'cgroup', 'pids'),
  ]
  const own = ['4:pids:/a:b', '3:memory:/docker/abc/inner', '2:cpu,cpuacct:/', '1:name=systemd:/', '0::/']
  expect(parents(mounts, own)).toEqual([
    { controllers: 'pids', path: '/sys/fs/cgroup/pids/a:b' },
    { controllers: 'memory', path: '/sys/fs/cgroup/memory/inner' },
    { controllers: 'cpu,cpuacct', path: '/sys/fs/cgroup/cpu,cpuacct' },
  ])
  expect(() => parents(mounts.slice(0, -1), own)).toThrow('controllers pids')
})
