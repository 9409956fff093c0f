#!/usr/bin/env bash
# Gathers what a node needs, and builds stand-ins for the public images, so that no registry is needed.
set -euo pipefail
cd "$(dirname "$0")/../.."
here=$PWD/.cluster buildah=tests/cluster/buildah.sh
conda() { micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"; }
rm -rf "$here"; mkdir -p "$here/archives"
echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$here/policy.json"
tests/servers/unpack-debian.sh "$here/debian" --with-needs buildah debootstrap containerd runc containernetworking-plugins iptables
conda "$here/node" kubernetes-node=1.34 coredns
DEBOOTSTRAP_DIR=$here/debian/usr/share/debootstrap "$here/debian/usr/sbin/debootstrap" --variant=minbase \
  bookworm "$here/rootfs" "${DEBIAN_MIRROR:-http://deb.debian.org/debian}" >"$here/debootstrap.log"
rm -r "$here/rootfs/var/cache/apt/archives"
install -D /etc/ssl/certs/ca-certificates.crt "$here/rootfs/etc/ssl/certs/ca-certificates.crt"

image() { # NAME CONDA_PACKAGE...; the environment has the same path in the image, since conda writes it into files
  local container prefix=$here/$1
  conda "$prefix" "${@:2}"
  container=$($buildah from scratch)
  $buildah add --quiet "$container" "$here/rootfs" /
  $buildah add --quiet "$container" "$prefix" "$prefix"
  [ "$1" != kafka ] || $buildah add --quiet "$container" .tools/kafka /opt/kafka/libs
  $buildah config --env "PATH=$prefix/bin:/usr/sbin:/usr/bin:/sbin:/bin" --entrypoint "$ENTRYPOINT" "$container"
  $buildah commit --quiet --rm "$container" "localhost/$1:test"
}
ENTRYPOINT='[]' image python python=3.11 pip 'pytorch-cpu>=2.13'
ENTRYPOINT='["sleep", "infinity"]' image kafka openjdk=17 # also each Pod's sandbox
$buildah push --quiet localhost/kafka:test "docker-archive:$here/archives/kafka.tar:localhost/kafka:test"
