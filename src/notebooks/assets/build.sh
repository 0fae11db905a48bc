#!/bin/sh
# The three steps that make an image. Each runs in a container of its own.
#
#   build.sh pull PLAN BASE_IMAGE                   pulls the images that prepare.sh found in the Dockerfile
#   build.sh build PLAN BASE_IMAGE SOURCE PULLED    builds SOURCE into ARCHIVE. PULLED is the first step's STORAGE.
#   build.sh push IMAGE                             pushes ARCHIVE, and writes the digest to DIGEST_FILE
#
# A RUN line may leave buildah's chroot, and do all that its container can. So only the first and last steps have
# credentials, in REGISTRY_AUTH_FILE, and the second cannot write to their STORAGE.
# INSECURE_REGISTRY names a host that has no trusted TLS.
set -eu
export BUILDAH_ISOLATION=chroot CONTAINERS_STORAGE_CONF="$STORAGE/storage.conf" TMPDIR="$STORAGE"

use_driver() {
  printf '[storage]\ndriver = "%s"\ngraphroot = "%s"\nrunroot = "%s"\n' "$1" "$STORAGE/$1" "$STORAGE/$1-run" \
    >"$CONTAINERS_STORAGE_CONF"
  buildah images >/dev/null && echo "$1" >"$STORAGE/driver"
}

pull() {
  plan=$1 base=$2
  # vfs works everywhere, but copies the whole image for each layer.
  use_driver overlay 2>/dev/null || use_driver vfs
  if [ -e "$plan/requirements" ]; then echo "$base"; else cat "$plan/images"; fi | while read -r image; do
    echo "Pulling $image"
    # The build may not need it, as when its stage is unused. The prefix keeps a name from meaning a file.
    buildah pull --quiet "docker://$image" 2>>"$STORAGE/pull-errors" || true
  done
}

build() {
  plan=$1 base=$2 pulled=$4
  cd "$3"
  driver=$(cat "$pulled/driver")
  use_driver "$driver"
  printf '[storage.options]\nadditionalimagestores = ["%s"]\n' "$pulled/$driver" >>"$CONTAINERS_STORAGE_CONF"
  # A repository's own Dockerfile keeps its own defaults for arguments of these names.
  set --
  if [ -e "$plan/requirements" ]; then
    set -- --build-arg "BASE_IMAGE=$base" --build-arg "REQUIREMENTS=$(cat "$plan/requirements")"
  fi
  buildah build --pull=missing --file "$plan/Containerfile" --tag "docker-archive:$ARCHIVE" "$@" . || {
    code=$?
    # Without credentials, this step would give another reason for an image that could not be pulled.
    [ ! -s "$pulled/pull-errors" ] || cat "$pulled/pull-errors"
    exit $code
  }
}

push() {
  # Every step can write to Tekton's results, and Tekton copies them from this step into the TaskRun's status.
  for result in "${DIGEST_FILE%/*}"/*; do [ ! -L "$result" ] || rm "$result"; done
  # A docker-archive is read without unpacking it, so a link in it cannot bring the credentials into the image.
  id=$(buildah pull --quiet "docker-archive:$ARCHIVE")
  buildah push --quiet --digestfile "$DIGEST_FILE" "$id" "docker://$1"
}

# A name such as python:3 means Docker Hub, as it does to a kubelet.
settings=/etc/containers/registries.conf.d/zz-evenkeel.conf
mkdir -p "${settings%/*}"
echo 'unqualified-search-registries = ["docker.io"]' >"$settings"
if [ -n "${INSECURE_REGISTRY:-}" ]; then
  printf '[[registry]]\nlocation = "%s"\ninsecure = true\n' "$INSECURE_REGISTRY" >>"$settings"
fi
"$@"
