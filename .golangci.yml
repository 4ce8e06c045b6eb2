version: "2"

run:
  build-tags: [interop, trials]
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
          files: ["**/cloud/**", "!**/cloud/sqlstore/**", "!$test"]
          # All that is not named is refused, so a new adapter needs no line here.
          list-mode: strict
          allow:
            - $gostd
            - rsscloud/cloud
            - rsscloud/discovery
            - rsscloud/track
            - rsscloud/internal/distinct
            - rsscloud/internal/memo
            - rsscloud/internal/rates
            - rsscloud/internal/uri
            - rsscloud/internal/wait
            - github.com/maypok86/otter/v2
            - github.com/zeebo/xxh3
            - golang.org/x/net/idna
            - golang.org/x/sync
            - golang.org/x/time/rate
          deny:
            - { pkg: net/http, desc: the core knows transports only as Sender and Fetcher }
            - { pkg: database/sql, desc: the core knows databases only as Store }
            - { pkg: rsscloud/cloud/sqlstore, desc: the core knows databases only as Store }
        pipeline:
          files:
            - "**/cloud/internal/**"
            - "**/cloud/check/**"
            - "**/cloud/content/**"
            - "**/cloud/delivery/**"
            - "**/cloud/eventlog/**"
            - "**/cloud/stats/**"
            - "**/cloud/subscribe/**"
            - "!$test"
          deny:
            - { pkg: rsscloud/cloud/admin, desc: &feature "features call the pipeline, which knows them only as interfaces" }
            - { pkg: rsscloud/cloud/console, desc: *feature }
            - { pkg: rsscloud/cloud/hosting, desc: *feature }
            - { pkg: rsscloud/cloud/inbox, desc: *feature }
            - { pkg: rsscloud/cloud/listing, desc: *feature }
            - { pkg: rsscloud/cloud/matcher, desc: *feature }
            - { pkg: rsscloud/cloud/poll, desc: *feature }
            - { pkg: rsscloud/cloud/relay, desc: *feature }
            - { pkg: rsscloud/cloud/superfeedr, desc: *feature }
            - { pkg: rsscloud/cloud/uplink, desc: *feature }
        protocols:
          files: ["**/transports/*/**", "!$test"]
          deny:
            - { pkg: rsscloud/cloud/engine, desc: a protocol is given only the services that it calls }
            - { pkg: rsscloud/cloud/sqlstore, desc: a protocol reaches the data only through the core }
        discovery:
          files: ["**/discovery/**", "**/track/*.go", "!$test"]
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
