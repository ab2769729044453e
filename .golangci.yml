version: "2"
run:
  build-tags:
    - interop
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    errcheck:
      exclude-functions:
        # Printing for people, where nothing better can be done if it fails.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
  exclusions:
    rules:
      # The conformance cases are written in amqptest's vocabulary.
      - path: interop/conformance/[^/]*_test\.go
        linters: [revive]
        text: dot-imports
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
