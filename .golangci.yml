version: "2"

run:
  build-tags: [interop]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - misspell
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign

  settings:
    depguard:
      rules:
        core:
          files: ["**/cloud/*.go", "!$test"]
          deny:
            - { pkg: rsscloud/transports, desc: the core knows transports only as Sender and Fetcher }
            - { pkg: net/http, desc: the core knows transports only as Sender and Fetcher }
            - { pkg: github.com/valyala/fasthttp, desc: the core knows transports only as Sender and Fetcher }
            - { pkg: github.com/gorilla/mux, desc: the core knows transports only as Sender and Fetcher }
            - { pkg: database/sql, desc: the core knows databases only as Store }
            - { pkg: rsscloud/cloud/sqlstore, desc: the core knows databases only as Store }
            - { pkg: rsscloud/sqlite, desc: the core knows databases only as Store }
            - { pkg: rsscloud/postgres, desc: the core knows databases only as Store }
            - { pkg: github.com/mattn/go-sqlite3, desc: the core knows databases only as Store }
            - { pkg: github.com/jackc/pgx, desc: the core knows databases only as Store }
        discovery:
          files: ["**/discovery/**", "!$test"]
          deny:
            - { pkg: net/http, desc: discovery opens no connection }
            - { pkg: crypto/tls, desc: discovery opens no connection }
            - { pkg: github.com/valyala/fasthttp, desc: discovery opens no connection }
            - { pkg: rsscloud/transports, desc: discovery opens no connection }
    forbidigo:
      # Discovery may import net, for JoinHostPort, but not reach the network with it.
      forbid:
        - { pattern: '^net\.(Dial|Listen|Lookup|Resolve|DefaultResolver)', msg: discovery opens no connection }
    errcheck:
      exclude-functions:
        - (net/http.ResponseWriter).Write # the caller has gone, and nobody is left to tell
        - io.WriteString(net/http.ResponseWriter)
        - (*database/sql.Tx).Rollback # deferred, it fails after every commit
    gocritic:
      disabled-checks: [ifElseChain]
    nolintlint:
      require-explanation: true
      require-specific: true

  exclusions:
    presets: [comments, std-error-handling]
    rules:
      - { linters: [forbidigo], path-except: ^discovery/ }
      - { linters: [forbidigo, unparam], path: _test\.go$ }
      - { linters: [revive], text: ^unused-parameter }

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
