export interface Release {
  version: string
  commit: string
}

/** Every release that users may upgrade from. Add each new one, and the upgrade test covers it. */
export const releases: readonly Release[] = [
  { version: '0.1.0', commit: '03d36f8ac588ee1b04e6f1e3452fdce0de0ea3ce' },
  { version: '0.2.0', commit: 'b75e95575a00505ee3911fd459bfe300413c5915' },
]
