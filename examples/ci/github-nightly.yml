# For .github/workflows/. Copy install-temper and refresh-table to ci/. It opens a pull request if the table changed.
name: refresh the table
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write
jobs:
  refresh:
    # A table is for one kind of machine, so tune on the kind that will use it.
    runs-on: self-hosted
    env:
      TEMPER_REPOSITORY: ${{ vars.TEMPER_REPOSITORY }}
      TEMPER_REVISION: ${{ vars.TEMPER_REVISION }}
      TEMPER: ${{ github.workspace }}/.temper/bin/temper
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: .temper
          key: temper-${{ runner.name }}-${{ vars.TEMPER_REVISION }}
      - uses: actions/cache@v4
        with:
          path: temper.db
          key: temper-store-${{ github.run_id }}
          restore-keys: temper-store-
      - run: ci/install-temper "$TEMPER_REPOSITORY" "$TEMPER_REVISION" .temper
      - run: ci/refresh-table bert-base
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git diff --quiet temper-table.json && exit 0
          git switch -c "refresh-table-$GITHUB_RUN_ID"
          git -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR@users.noreply.github.com" \
            commit -m "Refresh the schedule table" temper-table.json
          git push -u origin HEAD
          gh pr create --title "Refresh the schedule table" --body-file check.md
