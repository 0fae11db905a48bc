#!/bin/sh
# Builds SOURCE as prepare.sh planned, pushes the image, and writes its digest to DIGEST_FILE.
#
#   build.sh SOURCE PLAN STORAGE BASE_IMAGE IMAGE
#
# REGISTRY_AUTH_FILE holds credentials, if there are any. INSECURE_REGISTRY names a host that has no trusted TLS.
set -eu
cd "$1"
plan=$2 storage=$3 base=$4 image=$5
export BUILDAH_ISOLATION=chroot CONTAINERS_STORAGE_CONF="$storage/storage.conf" TMPDIR="$storage"

use_driver() {
  printf '[storage]\ndriver = "%s"\ngraphroot = "%s"\nrunroot = "%s"\n' "$1" "$storage/$1" "$storage/$1-run" \
    >"$CONTAINERS_STORAGE_CONF"
  buildah images >/dev/null
}

# A name such as python:3 means Docker Hub, as it does to a kubelet.
settings=/etc/containers/registries.conf.d/zz-evenkeel.conf
mkdir -p "${settings%/*}"
echo 'unqualified-search-registries = ["docker.io"]' >"$settings"
if [ -n "${INSECURE_REGISTRY:-}" ]; then
  printf '[[registry]]\nlocation = "%s"\ninsecure = true\n' "$INSECURE_REGISTRY" >>"$settings"
fi
# vfs works everywhere, but copies the whole image for each layer.
use_driver overlay 2>/dev/null || use_driver vfs

# A repository's own Dockerfile keeps its own defaults for arguments of these names.
set --
if [ -e "$plan/requirements" ]; then
  set -- --build-arg "BASE_IMAGE=$base" --build-arg "REQUIREMENTS=$(cat "$plan/requirements")"
fi
buildah build --file "$plan/Containerfile" --tag "$image" "$@" .
buildah push --quiet --digestfile "$DIGEST_FILE" "$image" "docker://$image"
