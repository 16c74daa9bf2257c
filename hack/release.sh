#!/usr/bin/env bash
# Builds the files of a release into the folder $DIST. `make release` runs it, and the Makefile explains its variables.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${DIST:?}" "${VERSION:?}" "${PLATFORMS:?}" "${RELEASE_URL:?}" "${RELEASE_FLAGS?}"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$DIST/krew"
sha256() { if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi; }

krew=$DIST/krew/capstan.yaml
cat >"$krew" <<YAML
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: capstan
spec:
  version: $VERSION
  shortDescription: Deploy Helm charts and wire them to a platform
  description: |
    Validates, renders, plans and installs Capstan's Addons and capabilities,
    and shows their status and history.
  platforms:
YAML

files=()
for platform in $PLATFORMS; do
  os=${platform%/*} arch=${platform#*/}
  archive=capstan_${VERSION}_${os}_$arch.tar.gz
  echo "Building $archive"
  mkdir "$stage/$os-$arch"
  # shellcheck disable=SC2086 # RELEASE_FLAGS is a list of words.
  GOOS=$os GOARCH=$arch go build $RELEASE_FLAGS -ldflags='-s -w' -o "$stage/$os-$arch/capstan" ./cmd/capstan
  tar -czf "$DIST/$archive" -C "$stage/$os-$arch" capstan
  files+=("$archive")
  cat >>"$krew" <<YAML
  - selector:
      matchLabels: {os: $os, arch: $arch}
    uri: $RELEASE_URL/$archive
    sha256: "$(sha256 "$DIST/$archive" | cut -d' ' -f1)"
    bin: capstan
YAML
done

chart=capstan-${VERSION#v}.tgz
cp -R config "$stage/capstan"
tar -czf "$DIST/$chart" -C "$stage" --exclude='*.go' --exclude=kustomization.yaml capstan
go run ./cmd/capstan manifests ${IMAGE:+--image "$IMAGE:$VERSION"} >"$DIST/capstan.yaml"

cd "$DIST"
sha256 "${files[@]}" "$chart" capstan.yaml >checksums.txt
