name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make lint

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # install-test installs by git URL, and git fetches no commit from a shallow clone.
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: make demo test install-test

  e2e:
    runs-on: ubuntu-24.04 # It has Docker and Chrome.
    timeout-minutes: 75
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
      - uses: helm/kind-action@v1
        with:
          install_only: true # scripts/cluster.sh makes the cluster.
          version: v0.30.0 # This picks the Kubernetes version: its default node is 1.34.
          kubectl_version: v1.34.0
      - run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends prometheus
      - run: make e2e
