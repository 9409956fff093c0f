#!/usr/bin/env bash
# Runs a command where a kubelet can do no harm: in private namespaces, with the machine's cgroups and kernel
# settings read-only, and with no route out. Everything that it starts ends with it.
set -eu
if [ $$ != 1 ]; then
  unshare --user --net --mount --uts --ipc --cgroup bash -c \
    'until grep -q . /proc/self/gid_map; do sleep 0.05; done
     exec unshare --pid --fork --kill-child --mount-proc bash "$@"' - "$0" "$@" &
  child=$!
  until [ "$(readlink /proc/$child/ns/user)" != "$(readlink /proc/$$/ns/user)" ]; do sleep 0.05; done
  echo '0 0 65536' >/proc/$child/uid_map
  echo '0 0 65536' >/proc/$child/gid_map
  wait $child
  exit
fi
mount -t overlay tools -o "lowerdir=$(realpath "$(dirname "$0")/../../.cluster")/debian/usr:/usr" /usr
for folder in /run /var/lib /var/log; do mount -t tmpfs scratch $folder; done
for folder in /proc/sys/kernel /proc/sys/vm; do mount --bind $folder $folder; mount -o remount,bind,ro $folder; done
for folder in /sys/fs/cgroup/*/; do mount -o remount,bind,ro "$folder"; done # version 1's layout
mount --make-rshared /
hostname localhost
ip link set lo up
ip link add cni0 type bridge
ip address add 10.244.0.1/24 dev cni0
ip link set cni0 up
ip route add 10.96.0.0/24 dev cni0
mkdir /run/bin
for name in ip{,6}tables{,-save,-restore}; do ln -s /usr/sbin/xtables-nft-multi /run/bin/$name; done
PATH=/run/bin:$PATH CRAWLMILL_PRIVATE_NODE=1 "$@"
