name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: test-and-lint, command: .ci/run }
          - { name: asan, command: scripts/test-sanitized asan }
          - { name: tsan, command: scripts/test-sanitized tsan }
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 60
    env:
      CCACHE_DIR: /tmp/ccache
    steps:
      - name: Install git for the checkout
        run: apt-get update -qq && apt-get install -qq --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: /tmp/ccache
          key: ccache-${{ matrix.name }}-${{ github.sha }}
          restore-keys: ccache-${{ matrix.name }}-
      - name: Build and check
        run: git config --global --add safe.directory "$PWD" && ${{ matrix.command }}
