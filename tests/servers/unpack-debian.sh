#!/usr/bin/env bash
# Unpacks Debian packages into a folder, without installing them: FOLDER [--with-needs] PACKAGE...
set -euo pipefail
folder=$(realpath -m "$1"); shift
work=$(mktemp -d); trap 'rm -rf "$work"' EXIT
mkdir -p "$folder" "$work/lists/partial" "$work/archives/partial"; cd "$work/archives"
apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Debug::NoLocking=1 -o APT::Sandbox::User=root)
"${apt[@]}" update
if [ "$1" = --with-needs ]; then
  "${apt[@]}" install --yes --download-only --reinstall --no-install-recommends "${@:2}"
else
  "${apt[@]}" download "$@"
fi
for package in *.deb; do dpkg -x "$package" "$folder"; done
