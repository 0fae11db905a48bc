import { randomUUID } from 'node:crypto'

export interface DiskSpec {
  gigabytes: number
}

export interface Disk extends DiskSpec {
  tag: string
}

/** The service, as its client library would offer it. */
export interface Cloud {
  create(disk: Disk): Promise<string>
  idByTag(tag: string): Promise<string | undefined>
  get(id: string): Promise<Disk | undefined>
  resize(id: string, gigabytes: number): Promise<void>
  delete(id: string): Promise<void>
}

/** A fake that keeps its disks in memory. Its reads show each write only after `lagMs`. */
export function fakeCloud({ lagMs = 0 } = {}) {
  const disks = new Map<string, Disk>()
  const shown = new Map<string, Disk>()
  function write(id: string, disk: Disk | undefined): Promise<void> {
    const store = (place: Map<string, Disk>) => (disk ? place.set(id, disk) : place.delete(id))
    store(disks)
    if (lagMs > 0) setTimeout(store, lagMs, shown)
    else store(shown)
    return Promise.resolve()
  }
  const cloud: Cloud = {
    async create(disk) {
      const id = randomUUID()
      await write(id, disk)
      return id
    },
    idByTag: (tag) => Promise.resolve([...shown].find(([, disk]) => disk.tag === tag)?.[0]),
    get: (id) => Promise.resolve(shown.get(id)),
    async resize(id, gigabytes) {
      const disk = disks.get(id)
      if (disk) await write(id, { ...disk, gigabytes })
    },
    delete: (id) => write(id, undefined),
  }
  return { ...cloud, disks }
}
