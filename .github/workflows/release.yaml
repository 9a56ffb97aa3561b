# On a version tag: publishes the image, the binaries, the chart and an SBOM, signed, for the repository that runs this.
#
# With the variable IMAGE_REGISTRY, the login is the variable IMAGE_USER and the secret IMAGE_PASSWORD. GitHub's own
# token never goes to another registry.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  binary:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, flags: -C target-feature=+crt-static}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, flags: -C target-feature=+crt-static}
          - {runner: macos-15, target: aarch64-apple-darwin, flags: ""}
          - {runner: macos-15, target: x86_64-apple-darwin, flags: ""}
    runs-on: ${{ matrix.runner }}
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: cargo build --locked --release --target "$TARGET"
        env:
          RUSTFLAGS: ${{ matrix.flags }}
      - run: tar -czf "putpatch-$TARGET.tar.gz" -C "target/$TARGET/release" putpatch
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: putpatch-*.tar.gz

  image:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, architecture: amd64}
          - {runner: ubuntu-24.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v7
      - uses: docker/login-action@v4
        with:
          registry: ${{ vars.IMAGE_REGISTRY || 'ghcr.io' }}
          username: ${{ vars.IMAGE_USER || (!vars.IMAGE_REGISTRY && github.actor) || '' }}
          password: ${{ secrets.IMAGE_PASSWORD || (!vars.IMAGE_REGISTRY && github.token) || '' }}
      - run: |
          image="${REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCHITECTURE"
          docker build --build-arg "PUTPATCH_COMMIT=$GITHUB_SHA" --tag "$image" .
          docker push "$image"
        env:
          REPOSITORY: ${{ vars.IMAGE_REGISTRY || 'ghcr.io' }}/${{ github.repository }}
          ARCHITECTURE: ${{ matrix.architecture }}

  publish:
    needs: [binary, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
      id-token: write
    steps:
      - uses: actions/checkout@v7
      - uses: sigstore/cosign-installer@v4.0.0
      - uses: anchore/sbom-action/download-syft@v0
      - uses: azure/setup-helm@v4
      - uses: docker/login-action@v4
        with:
          registry: ${{ vars.IMAGE_REGISTRY || 'ghcr.io' }}
          username: ${{ vars.IMAGE_USER || (!vars.IMAGE_REGISTRY && github.actor) || '' }}
          password: ${{ secrets.IMAGE_PASSWORD || (!vars.IMAGE_REGISTRY && github.token) || '' }}
      - run: |
          image="${REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          digest=$(docker buildx imagetools inspect "$image" --format '{{.Manifest.Digest}}')
          cosign sign --yes --recursive "${REPOSITORY,,}@$digest"
        env:
          REPOSITORY: ${{ vars.IMAGE_REGISTRY || 'ghcr.io' }}/${{ github.repository }}
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: |
          version=${GITHUB_REF_NAME#v}
          helm package deploy/chart --version "$version" --app-version "$version"
          syft scan file:Cargo.lock --source-name putpatch --source-version "$version" -o "spdx-json=putpatch-$version.spdx.json"
          sha256sum putpatch-* >SHA256SUMS
          cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes putpatch-* SHA256SUMS*
        env:
          GH_TOKEN: ${{ github.token }}
