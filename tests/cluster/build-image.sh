#!/usr/bin/env bash
# Builds the Dockerfile on the stand-in base, which has PyTorch already.
set -euo pipefail
cd "$(dirname "$0")/../.."
bundle=/etc/ssl/certs/ca-certificates.crt
tests/cluster/buildah.sh bud --pull-never --target cpu --tag localhost/crawlmill:test --build-arg BASE=localhost/python:test \
  --build-arg CA_BUNDLE=$bundle --build-arg TORCH_CPU_INDEX=https://pypi.org/simple .
rm -f .cluster/archives/crawlmill.tar
tests/cluster/buildah.sh push --quiet localhost/crawlmill:test docker-archive:.cluster/archives/crawlmill.tar:localhost/crawlmill:test
