# Plans each pull request as the reader, and keeps the plan for apply.yml.
name: plan
on:
  pull_request:
    paths: [cluster/**]
permissions:
  contents: read
  id-token: write
  pull-requests: write
concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  plan:
    # A fork's code must not run on your runner.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted # its outbound address is in api_access
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - run: |
          go install "github.com/slipway-dev/slipway/cmd/slipway@$VERSION"
          go install github.com/open-policy-agent/conftest@v0.68.0
        env:
          VERSION: ${{ vars.SLIPWAY_VERSION }}
      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.WORKLOAD_IDENTITY_PROVIDER }}
          service_account: ${{ vars.READER_ACCOUNT }}
      - run: slipway -C cluster plan --out "$RUNNER_TEMP/plan.json"
      - run: slipway comment "$RUNNER_TEMP/plan.json"
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - run: conftest test --policy policy "$RUNNER_TEMP/plan.json"
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: ${{ runner.temp }}/plan.json
          overwrite: true
