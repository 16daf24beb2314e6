version: "2"

run:
  timeout: 30m
  tests: true
  build-tags: [e2e, full, vm, conformance, chaos, acceptance, recorded]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, lll, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    lll: { line-length: 120, tab-width: 4 }
    forbidigo:
      analyze-types: true
      forbid:
        - { pattern: '^schemas\.(Secret|Unknown)Text$', msg: "display text is for printers and codecs: test the value's type" }
        - { pattern: '^os\.Chdir$', msg: "no change of folder: several sessions may run in one process" }
        - { pattern: '^(fmt\.Print.*|os\.(Stdout|Stderr|Exit))$', msg: only a command prints or exits }
    depguard:
      # What each folder may import of this module, as docs/architecture.md lists it. A path that ends in $ is that
      # package alone, and any other includes the folders below it.
      rules:
        schemas:
          files: ["**/schemas/*.go", "!$test"]
          list-mode: lax
          deny: &module [{ pkg: github.com/slipway-dev/slipway/, desc: see the table in docs/architecture.md }]
        node:
          files: ["**/schemas/node/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        minors:
          files: ["**/schemas/minors/**", "!$test"]
          list-mode: lax
          deny: *module
        agent:
          files: ["**/cmd/slipway-node/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/slipway-dev/slipway/, desc: see the table in docs/architecture.md }
            - { pkg: google.golang.org/api, desc: the agent must stay small }
            - { pkg: k8s.io, desc: the agent must stay small }
          allow:
            - github.com/slipway-dev/slipway/cmd/slipway-node
            - github.com/slipway-dev/slipway/schemas/node
        kinds:
          files: ["**/schemas/kinds/**", "**/schemas/builtin/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/slipway-dev/slipway/schemas$
            - github.com/slipway-dev/slipway/schemas/builtin
            - github.com/slipway-dev/slipway/schemas/node
        addons:
          files: ["**/schemas/addons/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/slipway-dev/slipway/schemas$
            - github.com/slipway-dev/slipway/schemas/kinds
            - github.com/slipway-dev/slipway/schemas/minors
            - github.com/slipway-dev/slipway/schemas/node
        lang:
          files: ["**/schemas/lang/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/slipway-dev/slipway/schemas$
            - github.com/slipway-dev/slipway/schemas/lang
        manifests:
          files: ["**/schemas/manifests/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/slipway-dev/slipway/schemas$
            - github.com/slipway-dev/slipway/schemas/builtin
            - github.com/slipway-dev/slipway/schemas/kinds
            - github.com/slipway-dev/slipway/schemas/node
            - github.com/slipway-dev/slipway/schemas/lang
            - github.com/slipway-dev/slipway/schemas/manifests
        spec:
          files: ["**/schemas/spec/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/slipway-dev/slipway/schemas
        planner:
          files: ["**/planner/*.go", "**/state/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/slipway-dev/slipway/schemas$
        apply:
          files: ["**/planner/apply/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/slipway-dev/slipway/planner$
            - github.com/slipway-dev/slipway/schemas$
        blueprint:
          files: ["**/planner/blueprint/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/slipway-dev/slipway/schemas
            - github.com/slipway-dev/slipway/planner/blueprint
        cluster:
          files: ["**/planner/cluster/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/slipway-dev/slipway/planner$
            - github.com/slipway-dev/slipway/schemas$
            - github.com/slipway-dev/slipway/schemas/kinds
            - github.com/slipway-dev/slipway/schemas/node
        checks:
          files: ["**/planner/checks/**", "**/planner/drift/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/slipway-dev/slipway/schemas
            - github.com/slipway-dev/slipway/planner$
            - github.com/slipway-dev/slipway/planner/cluster
            - github.com/slipway-dev/slipway/planner/checks
        report:
          files: ["**/planner/report/**", "**/planner/saved/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/slipway-dev/slipway/schemas
            - github.com/slipway-dev/slipway/planner$
            - github.com/slipway-dev/slipway/planner/apply
            - github.com/slipway-dev/slipway/planner/cluster
            - github.com/slipway-dev/slipway/planner/checks
            - github.com/slipway-dev/slipway/planner/drift
            - github.com/slipway-dev/slipway/planner/report
        engine:
          files: ["**/planner/engine/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/slipway-dev/slipway/schemas
            - github.com/slipway-dev/slipway/planner
            - github.com/slipway-dev/slipway/state
        providers:
          files: ["**/providers/*/**", "!**/providers/nodes/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/slipway-dev/slipway/schemas$
            - github.com/slipway-dev/slipway/schemas/builtin
            - github.com/slipway-dev/slipway/schemas/kinds
            - github.com/slipway-dev/slipway/schemas/node
        nodes:
          files: ["**/providers/*.go", "**/providers/nodes/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/slipway-dev/slipway/schemas$
            - github.com/slipway-dev/slipway/schemas/kinds
            - github.com/slipway-dev/slipway/schemas/node
            - github.com/slipway-dev/slipway/providers/
        cli:
          files: ["**/cmd/slipway/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/slipway-dev/slipway/cmd/slipway/internal
            - github.com/slipway-dev/slipway/schemas
            - github.com/slipway-dev/slipway/planner
            - github.com/slipway-dev/slipway/providers
            - github.com/slipway-dev/slipway/state
        no-clients:
          files: ["**/planner/**", "**/schemas/**", "!$test"]
          list-mode: lax
          allow: [k8s.io/client-go/kubernetes/scheme] # the built-in types, and no client
          deny:
            - { pkg: cloud.google.com/go, desc: cloud clients belong to providers }
            - { pkg: google.golang.org/api, desc: cloud clients belong to providers }
            - { pkg: k8s.io/client-go, desc: cloud clients belong to providers }
        sandbox:
          files: ["**/test/sandbox/**", "**/cmd/slipway-sandbox/**"]
          list-mode: lax
          deny: [{ pkg: github.com/slipway-dev/slipway/, desc: the sandbox must not share the product's mistakes }]
          allow: [github.com/slipway-dev/slipway/test]
  exclusions:
    rules:
      - { linters: [forbidigo], path: '(^|/)test/|_test\.go$' }
      - { linters: [forbidigo], path: '(^|/)cmd/', text: only a command }
      - { linters: [forbidigo], path: '(^|/)(planner/report/|schemas/display\.go|state/secrets\.go)', text: display text }

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
