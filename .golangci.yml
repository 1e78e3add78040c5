version: "2"

run:
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - unconvert
    - unparam
  settings:
    errcheck:
      exclude-functions: # a failed message to the terminal has nowhere to be reported
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (*github.com/sluice/sluice/engine/job.Params).Fault # the job already holds the fault
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
