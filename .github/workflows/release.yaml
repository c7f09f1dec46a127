# On a version's tag: archives, the chart and a krew manifest, in a draft release. It also pushes and signs
# the image, if the repository has the variables IMAGE and REGISTRY_USER and the secret REGISTRY_PASSWORD.
name: release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: The tag is the version of the crate and of the chart
        run: |
          grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep -Fx "appVersion: ${GITHUB_REF_NAME#v}" charts/sexton/Chart.yaml

  archive:
    needs: check
    strategy:
      matrix:
        include:
          - {os: linux, arch: amd64, runner: ubuntu-24.04}
          - {os: linux, arch: arm64, runner: ubuntu-24.04-arm}
          - {os: darwin, arch: amd64, runner: macos-15-intel}
          - {os: darwin, arch: arm64, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - if: matrix.os == 'linux'
        run: packaging/build ${{ matrix.arch }} out/bin/sexton
      - if: matrix.os == 'darwin'
        run: cargo install --locked --path crates/sexton --root out
      - run: out/bin/sexton plan -f examples/policies/tidy.yaml --snapshot examples/snapshots/pods.json
      - run: packaging/archive out/bin/sexton ${{ matrix.os }}-${{ matrix.arch }} dist
      - uses: actions/upload-artifact@v4
        with: {name: "sexton-${{ matrix.os }}-${{ matrix.arch }}", path: dist}

  image:
    needs: check
    if: vars.IMAGE != ''
    runs-on: ubuntu-24.04
    permissions: {contents: read, id-token: write}
    env:
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v4
      - uses: docker/setup-buildx-action@v3
      - uses: sigstore/cosign-installer@v3
      - env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: printenv REGISTRY_PASSWORD | docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin
      - run: |
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$IMAGE:${GITHUB_REF_NAME#v}" \
            --push --metadata-file built.json .
          cosign sign --yes "$IMAGE@$(jq -r '."containerimage.digest"' built.json)"

  release:
    needs: archive
    runs-on: ubuntu-24.04
    permissions: {contents: write}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {pattern: "sexton-*", path: dist, merge-multiple: true}
      - run: |
          helm package charts/sexton --destination dist
          url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME
          packaging/krew "$GITHUB_REF_NAME" "$url" dist > dist/sexton.yaml
          (cd dist && sha256sum sexton* > SHA256SUMS)
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes --verify-tag
