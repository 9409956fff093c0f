#!/usr/bin/env bash
# Debian's buildah, which finds its libraries only under /usr, with its images in .cluster.
set -euo pipefail
here=$(realpath "$(dirname "$0")/../../.cluster")
export CONTAINERS_CONF=/dev/null BUILDAH_ISOLATION=chroot
case $1 in from | commit | bud | push) set -- "$1" --signature-policy "$here/policy.json" "${@:2}" ;; esac
exec unshare --mount bash -c 'mount -t overlay tools -o "lowerdir=$0/debian/usr:/usr" /usr
  exec buildah --root "$0/images" --runroot "$0/images-run" --storage-driver overlay "$@"' "$here" "$@"
