version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocritic, gosec, misspell, nilerr, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    depguard:
      rules:
        services-learn-of-each-other-only-from-events:
          files: ["**/services/**", "**/internal/**", "**/events/**", "**/client/**", "**/api/**"]
          deny: [{pkg: github.com/remit-gateway/remit/services, desc: only cmd/remit joins services}]
        states-outlive-their-process:
          files: ["**/services/**", "**/internal/domain/catalog/**", "**/internal/domain/payment/**", "**/internal/domain/policy/**"]
          deny: [{pkg: hash/maphash, desc: its hashes mean nothing to the process that reads a snapshot}]
        test-helpers-stay-in-tests:
          files: ["!$test", "!**/e2e/testkit/**"]
          deny: [{pkg: github.com/remit-gateway/remit/internal/testbed, desc: it is for tests}]
    forbidigo:
      forbid: [{pattern: '^time\.(Now|Since|Until)$', msg: a rule is given the time so that a replay decides the same}]
    gosec:
      # Conversions are of lengths and positions; paths and commands are the operator's own.
      excludes: [G115, G204, G304]
    revive:
      enable-default-rules: true
      rules: [{name: exported, disabled: true}]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: '(events|internal/(catalog|judge|payment|policy|policyfile|statement)|services/(registry|authorization|ledger|approval|issuer|reconciliation))/'}
      - {linters: [forbidigo], path: services/approval/service_cards\.go} # waits for Slack
      - {linters: [gosec], text: G103, path: internal/eventlog/snapshot/} # it copies memory
      - {linters: [forbidigo, gosec], path: '_test\.go|e2e/testkit/'}
formatters:
  enable: [gofmt]
