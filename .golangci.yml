version: "2"

run:
  timeout: 30m
  tests: true
  build-tags: [e2e, full, chaos, acceptance, recorded]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    depguard:
      rules:
        planner:
          files: ["**/planner/**", "**/schemas/**", "!$test"]
          list-mode: lax
          allow: [k8s.io/client-go/kubernetes/scheme] # the built-in types, and no client
          deny:
            - { pkg: github.com/slipway-dev/slipway/providers, desc: the planner knows providers only by their interface }
            - { pkg: cloud.google.com/go, desc: cloud clients belong to providers }
            - { pkg: google.golang.org/api, desc: cloud clients belong to providers }
            - { pkg: k8s.io/client-go, desc: cloud clients belong to providers }
        sandbox:
          files: ["**/test/sandbox/**", "**/cmd/slipway-sandbox/**"]
          deny:
            - { pkg: github.com/slipway-dev/slipway/planner, desc: &apart the sandbox must not share the product's mistakes }
            - { pkg: github.com/slipway-dev/slipway/providers, desc: *apart }
            - { pkg: github.com/slipway-dev/slipway/schemas, desc: *apart }
            - { pkg: github.com/slipway-dev/slipway/state, desc: *apart }
        product:
          files: ["!**/test/**", "!**/cmd/slipway-sandbox/**", "!$test"]
          deny:
            - { pkg: github.com/slipway-dev/slipway/test, desc: the product knows nothing of the sandbox }

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
