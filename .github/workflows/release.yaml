name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

env:
  REGISTRY: ghcr.io

defaults:
  run:
    shell: bash # Named, it has pipefail.

jobs:
  test:
    uses: ./.github/workflows/test.yaml
    permissions:
      contents: read

  build:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: azure/setup-helm@v5
        with:
          version: v4.2.0
      - name: Check the tag against every version
        id: names
        run: |
          version=${GITHUB_REF_NAME#v}
          # Python, Helm and an image's tag all take these two forms.
          if [[ ! $version =~ ^[0-9]+\.[0-9]+\.[0-9]+(-rc\.[0-9]+)?$ ]]; then
            echo "::error::Name the tag like v1.2.3 or v1.2.3-rc.1."
            exit 1
          fi
          status=0
          expect() {
            grep --quiet --line-regexp --fixed-strings "$2" "$1" && return
            echo "::error file=$1::For this tag, $1 needs the line: $2"
            status=1
          }
          expect pyproject.toml "version = \"$version\""
          expect runtime/hivelet/__init__.py "__version__ = \"$version\""
          expect charts/hivelet/Chart.yaml "version: $version"
          expect charts/hivelet/Chart.yaml "appVersion: $version"
          printf '%s\n' "version=$version" "image=$REGISTRY/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"
          exit "$status"
      - name: Build the wheel and the sdist
        run: |
          python -m pip install --quiet --require-hashes -r requirements/build.txt
          python -m hatchling build --directory out/python
      - name: Package the chart, with the released image as its default
        env:
          IMAGE: ${{ steps.names.outputs.image }}
          VERSION: ${{ steps.names.outputs.version }}
        run: |
          sed --in-place "s|^  repository: hivelet$|  repository: $IMAGE|" charts/hivelet/values.yaml
          helm package charts/hivelet --destination out
          helm template hivelet "out/hivelet-$VERSION.tgz" --namespace hivelet-system \
            | grep --fixed-strings "image: \"$IMAGE:$VERSION\""
      - run: cp schemas/manifest.json out/
      - uses: actions/upload-artifact@v7
        with:
          name: release
          path: out/
          if-no-files-found: error

  image:
    needs: build
    strategy:
      matrix:
        include: # Native runners: the build compiles all its bytecode, which emulation makes slow.
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: docker/setup-buildx-action@v4
      - uses: docker/login-action@v4
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v7
        with:
          context: .
          file: runtime/Dockerfile
          platforms: linux/${{ matrix.arch }}
          push: true
          tags: ${{ needs.build.outputs.image }}:${{ needs.build.outputs.version }}-${{ matrix.arch }}
          labels: |
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.version=${{ needs.build.outputs.version }}
            org.opencontainers.image.licenses=Apache-2.0

  registry:
    needs: [build, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      packages: write
    env:
      IMAGE: ${{ needs.build.outputs.image }}
      VERSION: ${{ needs.build.outputs.version }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: release
      - uses: azure/setup-helm@v5
        with:
          version: v4.2.0
      - uses: docker/login-action@v4
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Join the images under one tag
        run: docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
      - name: Push the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm push "hivelet-$VERSION.tgz" "oci://$IMAGE/charts"

  pypi:
    needs: registry # PyPI never takes a file twice, so it comes after all that can be pushed again.
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: release
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: python

  github:
    needs: pypi
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: release
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-rc.') }}
        run: |
          gh release create "$GITHUB_REF_NAME" python/*.whl hivelet-*.tgz manifest.json \
            --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes --prerelease="$PRERELEASE"
