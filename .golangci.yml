version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
  exclusions:
    presets:
      - std-error-handling
    rules:
      # A marker method exists to put its type in an interface. Nothing calls it.
      - linters: [unused]
        source: '^func \(\*?\w+(\[[\w, ]+\])?\) \w+\(.*\{ ?\}$'
      # revive rejects a comment that has a comma after the name.
      - linters: [revive]
        text: comment on exported .* should be of the form

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
