version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    misspell:
      ignore-rules: [rnage, wehre] # misspelt on purpose, to be refused
    nolintlint:
      require-explanation: true
      require-specific: true
    # Data flows one way: query, optimizer, builder, storage, internal, api, cmd.
    depguard:
      rules:
        query:
          files: ["**/query/*.go", "**/migrations/*.go", "!$test"]
          deny:
            - {pkg: lasso/, desc: the bottom layer imports nothing of ours}
        optimizer:
          list-mode: lax
          files: ["**/optimizer/*.go", "!$test"]
          allow: [lasso/query]
          deny:
            - {pkg: lasso/, desc: the optimizer imports only query}
        builder:
          list-mode: lax
          files: ["**/builder/*.go", "!$test"]
          allow: [lasso/query, lasso/optimizer]
          deny:
            - {pkg: lasso/, desc: the builder imports only query and optimizer}
        storage:
          files: ["**/storage/**", "!$test"]
          deny:
            - {pkg: lasso/internal, desc: storage sits below the use cases}
            - {pkg: lasso/api, desc: storage sits below the API}
        internal:
          files: ["**/internal/**", "!$test"]
          deny:
            - {pkg: lasso/api, desc: use cases know nothing of HTTP}
            - {pkg: github.com/gin-gonic/gin, desc: Gin stays in api}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]
