# A tag such as v1.2.3 publishes the image and the chart to this repository's GitHub packages, and the binaries to a
# GitHub release.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash

jobs:
  names:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v4
      - id: names
        name: Check that the tag is the version of the crates and the chart
        run: |
          version="${GITHUB_REF_NAME#v}"
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version: $version" charts/tranche/Chart.yaml
          grep -Fx "appVersion: $version" charts/tranche/Chart.yaml
          printf '%s\n' "version=$version" "image=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  binaries:
    needs: names
    strategy:
      matrix:
        include:
          # The older image, since a binary needs at least the glibc that it was built with.
          - {runner: ubuntu-22.04, platform: linux-amd64}
          - {runner: ubuntu-22.04-arm, platform: linux-arm64}
          - {runner: macos-15, platform: darwin-arm64}
    runs-on: ${{ matrix.runner }}
    env:
      ARCHIVE: tranche-${{ needs.names.outputs.version }}-${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 build --locked --release --package tranche
      - name: Pack
        run: |
          mkdir "$ARCHIVE"
          cp target/release/tranche LICENSE README.md "$ARCHIVE"
          ln -s tranche "$ARCHIVE/kubectl-tranche"
          "$ARCHIVE/kubectl-tranche" --version
          tar -czf "$ARCHIVE.tar.gz" "$ARCHIVE"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.ARCHIVE }}
          path: ${{ env.ARCHIVE }}.tar.gz
          if-no-files-found: error

  images:
    needs: names
    permissions:
      contents: read
      packages: write
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    env:
      TAG: ${{ needs.names.outputs.image }}:${{ needs.names.outputs.version }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal
      - uses: azure/setup-helm@v4
        with: {version: v4.2.0}
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}
      - run: go install sigs.k8s.io/kustomize/kustomize/v5@v5.8.1
      - run: scripts/build-image --builder docker "$TAG" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
        env:
          RUSTUP_TOOLCHAIN: "1.95"
      - run: docker run --rm --read-only --cap-drop ALL "$TAG" --version
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: docker push "$TAG"

  publish:
    needs: [names, binaries, images]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ needs.names.outputs.image }}
      VERSION: ${{ needs.names.outputs.version }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: tranche-*
          path: dist
          merge-multiple: true
      # Helm reads Docker's credentials too.
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
      - name: Publish the chart, with its image filled in
        run: |
          sed -i "s|^  repository: \"\"|  repository: $IMAGE|" charts/tranche/values.yaml
          helm package charts/tranche --destination dist
          helm template "dist/tranche-$VERSION.tgz" | grep -F "$IMAGE:$VERSION"
          helm push "dist/tranche-$VERSION.tgz" "oci://$IMAGE/charts"
      - name: Publish the archives
        run: |
          (cd dist && sha256sum tranche-* >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
