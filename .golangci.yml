version: "2"

run:
  timeout: 30m

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
  settings:
    errcheck:
      exclude-functions:
        # Output to a terminal, pipe or buffer: there is nowhere to report a failure.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point one way: cli and server, controllers, pipeline, api.
    depguard:
      rules:
        api-knows-nothing:
          files: ["**/internal/api/**", "!$test"]
          list-mode: lax
          allow: [slipway.dev/slipway/internal/api]
          deny:
            - { pkg: slipway.dev/slipway/internal, desc: the types depend on nothing of ours }
        pipeline-knows-no-controller:
          files:
            - "**/internal/{source,render,worker,apply,health,live,destination,project,script,store}/**"
            - "!$test"
          list-mode: lax
          allow: [slipway.dev/slipway/internal/apply]
          deny:
            - { pkg: slipway.dev/slipway/internal/app, desc: the pipeline knows no controller }
            - { pkg: slipway.dev/slipway/internal/release, desc: the pipeline knows no controller }
            - { pkg: slipway.dev/slipway/internal/cluster, desc: the pipeline works on any cluster }
        edges-are-on-top:
          files: ["**/internal/**", "!**/internal/{cli,server}/**", "!$test"]
          list-mode: lax
          allow: [slipway.dev/slipway/internal/client]
          deny:
            - { pkg: slipway.dev/slipway/internal/cli, desc: only main imports the commands }
            - { pkg: slipway.dev/slipway/internal/server, desc: only the commands import the server }
        cluster-knows-no-pipeline:
          files: ["**/internal/cluster/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: slipway.dev/slipway/internal/source, desc: the cluster knows no pipeline internals }
            - { pkg: slipway.dev/slipway/internal/render, desc: the cluster knows no pipeline internals }
            - { pkg: slipway.dev/slipway/internal/app, desc: the cluster knows no controller or pipeline internals }

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
