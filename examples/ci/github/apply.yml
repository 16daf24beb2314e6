# Applies, as the operator, the plan that was reviewed on the pull request. Run it again to resume.
name: apply
on:
  push:
    branches: [main]
    paths: [cluster/**]
permissions:
  actions: read
  contents: read
  id-token: write
  pull-requests: read
concurrency:
  group: apply
  cancel-in-progress: false
jobs:
  apply:
    runs-on: self-hosted # its outbound address is in api_access
    environment: production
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
      - name: Fetch the plan of the pull request's last commit
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          head=$(gh api "repos/$GITHUB_REPOSITORY/commits/$GITHUB_SHA/pulls" --jq 'map(select(.merged_at))[0].head.sha // empty')
          run=$(gh run list --workflow plan.yml --commit "${head:?no merged pull request has this commit}" \
            --event pull_request --status success --json databaseId --jq '.[0].databaseId // empty')
          gh run download "${run:?the pull request has no plan that passed}" --name plan --dir "$RUNNER_TEMP"
      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.WORKLOAD_IDENTITY_PROVIDER }}
          service_account: ${{ vars.OPERATOR_ACCOUNT }}
      - run: slipway -C cluster apply "$RUNNER_TEMP/plan.json"
