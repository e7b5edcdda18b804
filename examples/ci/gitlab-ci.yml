# For .gitlab-ci.yml. Copy the three scripts to ci/, and name your program below.
# The project's variables TEMPER_REPOSITORY and TEMPER_REVISION say which temper to build.
.with-temper:
  image: debian:12
  variables:
    GIT_DEPTH: "0"
    TEMPER: $CI_PROJECT_DIR/.temper/bin/temper
    CMAKE_PREFIX_PATH: $CI_PROJECT_DIR/.temper
    CCACHE_DIR: $CI_PROJECT_DIR/.ccache
  cache:
    - key: temper-$TEMPER_REVISION
      paths: [.temper]
      when: always
    - key: $CI_JOB_NAME_SLUG
      paths: [.ccache, temper.db]
      when: always
  before_script:
    - apt-get update && apt-get install -y ca-certificates git make
    - ci/install-temper "$TEMPER_REPOSITORY" "$TEMPER_REVISION" .temper

speed:
  extends: .with-temper
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - >-
      ci/check-revisions "$CI_MERGE_REQUEST_DIFF_BASE_SHA" HEAD words-benchmarks
      --junit check.xml --markdown check.md
  # An inconclusive run shows as a warning.
  allow_failure:
    exit_codes: 3
  artifacts:
    when: always
    paths: [check.md]
    reports:
      junit: check.xml

# Give it a nightly schedule, and a runner of the kind of machine that will use the table.
refresh-table:
  extends: .with-temper
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - ci/refresh-table bert-base
  artifacts:
    paths: [temper-table.json, check.md]
