# Plans each merge request, applies the reviewed plan once it is merged, and looks for drift on a schedule.
.slipway:
  image: golang:1.26
  tags: [slipway] # a runner whose outbound address is in api_access
  id_tokens:
    GOOGLE_ID_TOKEN:
      aud: https://iam.googleapis.com/$WORKLOAD_IDENTITY_PROVIDER
  before_script:
    - go install "github.com/slipway-dev/slipway/cmd/slipway@$SLIPWAY_VERSION"
    - |
      credentials=$(mktemp -d)
      export GOOGLE_APPLICATION_CREDENTIALS=$credentials/google.json
      printf %s "$GOOGLE_ID_TOKEN" > "$credentials/token"
      cat > "$GOOGLE_APPLICATION_CREDENTIALS" <<JSON
      {
        "type": "external_account",
        "audience": "//iam.googleapis.com/$WORKLOAD_IDENTITY_PROVIDER",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": "https://sts.googleapis.com/v1/token",
        "credential_source": {"file": "$credentials/token"},
        "service_account_impersonation_url": "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/$ACCOUNT:generateAccessToken"
      }
      JSON

plan:
  extends: .slipway
  variables:
    ACCOUNT: $READER_ACCOUNT
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      changes: [cluster/**/*]
  script:
    - slipway -C cluster plan --out "$CI_PROJECT_DIR/plan.json"
    - slipway comment plan.json
    - go install github.com/open-policy-agent/conftest@v0.68.0
    - conftest test --policy policy plan.json
  artifacts:
    paths: [plan.json]
    expire_in: 90 days

apply:
  extends: .slipway
  variables:
    ACCOUNT: $OPERATOR_ACCOUNT
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      changes: [cluster/**/*]
  environment: production
  timeout: 12h # the ID token lasts no longer, and a rollout can take hours
  resource_group: production
  script:
    - apt-get -q update && apt-get -qy install jq
    - |
      api() { curl -fsSL -H "Authorization: Bearer $GITLAB_TOKEN" "$CI_API_V4_URL/projects/$CI_PROJECT_ID/$1"; }
      request=$(api "repository/commits/$CI_COMMIT_SHA/merge_requests" | jq 'map(select(.state == "merged"))[0].iid // empty')
      pipeline=$(api "merge_requests/${request:?no merged request has this commit}/pipelines" |
        jq 'map(select(.ref | startswith("refs/merge-requests/"))) | max_by(.id).id // empty')
      job=$(api "pipelines/${pipeline:?the merge request has no pipeline}/jobs?scope=success" | jq 'map(select(.name == "plan"))[0].id // empty')
      api "jobs/${job:?the merge request has no plan that passed}/artifacts/plan.json" > plan.json
    - slipway -C cluster apply "$CI_PROJECT_DIR/plan.json"

drift:
  extends: .slipway
  variables:
    ACCOUNT: $READER_ACCOUNT
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - slipway -C cluster drift
