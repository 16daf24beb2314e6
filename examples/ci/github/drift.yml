# Looks for hand edits every hour, as the reader. A finding fails the run.
name: drift
on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:
permissions:
  contents: read
  id-token: write
jobs:
  drift:
    runs-on: self-hosted # its outbound address is in api_access
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - run: go install "github.com/slipway-dev/slipway/cmd/slipway@$VERSION"
        env:
          VERSION: ${{ vars.SLIPWAY_VERSION }}
      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.WORKLOAD_IDENTITY_PROVIDER }}
          service_account: ${{ vars.READER_ACCOUNT }}
      - run: slipway -C cluster drift --format markdown >> "$GITHUB_STEP_SUMMARY"
