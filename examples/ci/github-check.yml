# For .github/workflows/. Copy install-temper and check-revisions to ci/, and name your program below.
# The repository's variables TEMPER_REPOSITORY and TEMPER_REVISION say which temper to build.
name: speed
on:
  pull_request:
  # Only the caches of the main branch are shared by all pull requests.
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-24.04
    env:
      TEMPER_REPOSITORY: ${{ vars.TEMPER_REPOSITORY }}
      TEMPER_REVISION: ${{ vars.TEMPER_REVISION }}
      TEMPER: ${{ github.workspace }}/.temper/bin/temper
      CMAKE_PREFIX_PATH: ${{ github.workspace }}/.temper
      CCACHE_DIR: ${{ github.workspace }}/.ccache
    steps:
      # For a pull request this is its merge commit, whose first parent is the base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - uses: actions/cache@v4
        with:
          path: .temper
          key: temper-ubuntu-24.04-${{ vars.TEMPER_REVISION }}
      - uses: actions/cache@v4
        with:
          path: .ccache
          key: speed-ccache-${{ github.sha }}
          restore-keys: speed-ccache-
      - run: ci/install-temper "$TEMPER_REPOSITORY" "$TEMPER_REVISION" .temper
      - run: >-
          ci/check-revisions HEAD^1 HEAD words-benchmarks
          --inconclusive pass --markdown "$GITHUB_STEP_SUMMARY" --out check.json
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: speed
          path: check.json
