#!/bin/sh
# The namespaces and cgroups of a test node. STATE is a folder that holds:
#   cgroups   a line for each cgroup to make: its controllers ("unified" for cgroup v2), then its path
#   bin/      the node's programs
#
#   node.sh create STATE ADDRESS API_ADDRESS NAME   runs until its child, PID 1 of the node, is killed
#   node.sh enter STATE NSENTER_ARG...              runs nsenter from within the node's cgroups
set -eu
step=$1 state=$2
shift 2

create() {
  while read -r controllers group; do
    mkdir "$group"
    case $controllers in
      *cpuset*) for file in cpuset.cpus cpuset.mems; do cat "$group/../$file" >"$group/$file"; done ;;
      unified) mkdir "$group/system" ;;
    esac
    echo $$ >"$group/cgroup.procs"
  done <"$state/cgroups"
  exec unshare --cgroup sh "$0" isolate "$state" "$@"
}

# In cgroup v2, a group that shares out resources may hold no process itself.
join_cgroups() {
  while read -r controllers group; do
    if [ "$controllers" = unified ]; then group=$group/system; fi
    echo $$ >"$group/cgroup.procs"
  done <"$state/cgroups"
}

isolate() {
  echo $$ >"$state/pid"
  join_cgroups
  exec unshare --mount --propagation slave --net --uts --ipc --pid --fork --kill-child --mount-proc \
    sh "$0" init "$state" "$@"
}

enter() {
  join_cgroups
  exec nsenter "$@"
}

mount_cgroups() {
  umount --lazy /sys/fs/cgroup
  if grep -q '^unified ' cgroups; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    sed 's/[^ ][^ ]*/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
    return
  fi
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r controllers _; do
    mkdir "/sys/fs/cgroup/$controllers"
    mount -t cgroup -o "$controllers" cgroup "/sys/fs/cgroup/$controllers"
    for one in $(echo "$controllers" | tr , ' '); do
      [ -e "/sys/fs/cgroup/$one" ] || ln -s "$controllers" "/sys/fs/cgroup/$one"
    done
  done <cgroups
}

# The kubelet writes each of these machine-wide settings unless it already reads as wanted.
mask_kernel_settings() {
  mkdir settings
  while read -r setting value; do
    echo "$value" >"settings/${setting##*/}"
    if [ -e "/proc/sys/$setting" ]; then mount --bind "settings/${setting##*/}" "/proc/sys/$setting"; fi
  done <<END
vm/overcommit_memory 1
vm/panic_on_oom 0
kernel/panic 10
kernel/panic_on_oops 1
kernel/keys/root_maxkeys 1000000
kernel/keys/root_maxbytes 25000000
END
}

init() {
  cd "$state"
  # The kubelet, containerd and CNI keep state under these, some of it at paths that cannot be set.
  for folder in run var/lib var/log; do
    mkdir -p "$folder"
    mount --no-mtab --bind "$folder" "/$folder"
  done
  mount_cgroups
  mask_kernel_settings
  mount --make-rshared /
  bin/busybox hostname "$3"
  bin/busybox ip link set lo up
  bin/busybox ip address add "$2/32" dev lo
  bin/busybox ip link add pods type bridge
  # Left to itself, a bridge changes its hardware address as pods come and go, and their traffic stalls.
  bin/busybox ip link set pods address 02:00:00:00:00:01
  bin/busybox ip address add "$1/24" dev pods
  bin/busybox ip link set pods up
  : >ready
  # A shell that waits for one child also collects the orphans that PID 1 inherits.
  while :; do sleep 86400 || :; done
}

"$step" "$@"
