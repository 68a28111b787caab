version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocritic, gosec, misspell, nilerr, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    # Imports point one way: cli, app, services, the shared groups, domain, and last the public packages.
    # Go itself keeps a service out of another's internal folder.
    depguard:
      rules:
        only-main-imports-cli:
          files: ["!**/internal/cli/**", "!**/cmd/remit/**"]
          deny: [{pkg: github.com/remit-gateway/remit/internal/cli, desc: only cmd/remit imports the commands}]
        only-cli-imports-app:
          files: ["!**/internal/cli/**", "!**/internal/app/**", "!**/internal/testbed/**", "!**/e2e/**", "!$test"]
          deny: [{pkg: github.com/remit-gateway/remit/internal/app, desc: only the commands import the wiring}]
        only-app-imports-services:
          files: ["!**/services/**", "!**/internal/app/*.go", "!**/internal/app/offline/**", "!**/schemas/generate/**", "!**/e2e/**"]
          deny: [{pkg: github.com/remit-gateway/remit/services, desc: only package app joins the services}]
        a-service-imports-no-other:
          files: ["**/services/**", "!$test"]
          deny:
            - {pkg: github.com/remit-gateway/remit/services/registry$, desc: &events-only services learn of each other only from events}
            - {pkg: github.com/remit-gateway/remit/services/authorization$, desc: *events-only}
            - {pkg: github.com/remit-gateway/remit/services/ledger$, desc: *events-only}
            - {pkg: github.com/remit-gateway/remit/services/approval$, desc: *events-only}
            - {pkg: github.com/remit-gateway/remit/services/issuer$, desc: *events-only}
            - {pkg: github.com/remit-gateway/remit/services/reconciliation$, desc: *events-only}
            - {pkg: github.com/remit-gateway/remit/services/audit$, desc: *events-only}
            - {pkg: github.com/remit-gateway/remit/services/gateway$, desc: *events-only}
            - {pkg: github.com/remit-gateway/remit/services/console$, desc: *events-only}
        domain-does-no-io:
          files: ["**/internal/domain/**", "!$test"]
          deny:
            - {pkg: github.com/remit-gateway/remit/internal/secrets, desc: &pure rules do no I/O}
            - {pkg: github.com/remit-gateway/remit/internal/eventlog, desc: *pure}
            - {pkg: github.com/remit-gateway/remit/internal/transport, desc: *pure}
            - {pkg: github.com/remit-gateway/remit/internal/service, desc: *pure}
            - {pkg: github.com/remit-gateway/remit/client, desc: *pure}
            - {pkg: github.com/nats-io, desc: *pure}
            - {pkg: log, desc: *pure}
            - {pkg: net$, desc: *pure}
            - {pkg: net/http, desc: *pure}
            - {pkg: os, desc: *pure}
        service-rules-do-no-io:
          files: ["**/services/*/*.go", "!**/service.go", "!**/*handler.go", "!**/handlers.go", "!**/*_worker.go", "!**/services/gateway/*.go", "!$test"]
          deny:
            - {pkg: github.com/remit-gateway/remit/internal/eventlog/journal, desc: &handlers I/O belongs in service.go or a handler or worker file}
            - {pkg: github.com/remit-gateway/remit/internal/eventlog/runner, desc: *handlers}
            - {pkg: github.com/remit-gateway/remit/internal/transport/bus, desc: *handlers}
            - {pkg: github.com/remit-gateway/remit/internal/transport/outbound, desc: *handlers}
            - {pkg: github.com/nats-io, desc: *handlers}
            - {pkg: log, desc: *handlers}
            - {pkg: net/http, desc: *handlers}
            - {pkg: os, desc: *handlers}
        states-outlive-their-process:
          files: ["**/services/**", "**/internal/domain/**", "!**/services/gateway/**"]
          deny: [{pkg: hash/maphash, desc: its hashes mean nothing to the process that reads a snapshot}]
        test-helpers-stay-in-tests:
          files: ["!$test", "!**/e2e/testkit/**"]
          deny: [{pkg: github.com/remit-gateway/remit/internal/testbed, desc: it is for tests}]
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^time\.(Now|Since|Until)$', msg: a rule is given the time so that a replay decides the same}
        - {pattern: '^json\.(Marshal|Unmarshal|New)', pkg: '^encoding/json$', msg: use github.com/go-json-experiment/json}
    gosec:
      # Conversions are of lengths and positions; paths and commands are the operator's own.
      excludes: [G115, G204, G304]
    revive:
      enable-default-rules: true
  exclusions:
    presets: [std-error-handling]
    rules:
      # Only rules are kept from the clock: the public events, the domain, and the pure files of each service.
      - {linters: [forbidigo], text: 'time\.', path-except: '^(events|internal/domain/\w+|services/\w+)/\w+\.go'}
      - {linters: [forbidigo], text: 'time\.', path: '(service|handlers?|_worker)\.go|ttlcache/|pattern/'} # the last two time their own work
      - {linters: [revive], text: '^exported', path-except: '^(api|client|events)/'}
      - {linters: [gosec], text: G103, path: internal/eventlog/snapshot/} # it copies memory
      - {linters: [forbidigo], path: ^e2e/}
      - {linters: [forbidigo, gosec, unparam], path: _test\.go|^e2e/testkit/}
formatters:
  enable: [gofmt]
issues: {max-issues-per-linter: 0, max-same-issues: 0}
