version: "2"

run:
  build-tags: [integration]
  timeout: 30m

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: none
  enable: [depguard, errcheck, govet, ineffassign, staticcheck, unused]
  settings:
    depguard:
      # Imports point one way. Each rule names a layer and bars it from the next;
      # "files" grows from rule to rule, so a layer is barred from all later ones.
      # Tests may import from any layer.
      rules:
        basics:
          list-mode: lax
          files:
            - "!$test"
            - "${base-path}/internal/fault/**"
            - "${base-path}/internal/token/**"
            - "${base-path}/internal/ast/**"
            - "${base-path}/internal/vector/**"
            - "${base-path}/internal/keymap/**"
            - "${base-path}/internal/memory/**"
            - "${base-path}/internal/testhook/**"
          deny:
            - {pkg: github.com/mvd/mvd/internal/expr, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/lake, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/store, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/duck, desc: it is in a later layer}
        data:
          list-mode: lax
          files:
            - "!$test"
            - "${base-path}/internal/fault/**"
            - "${base-path}/internal/token/**"
            - "${base-path}/internal/ast/**"
            - "${base-path}/internal/vector/**"
            - "${base-path}/internal/keymap/**"
            - "${base-path}/internal/memory/**"
            - "${base-path}/internal/testhook/**"
            - "${base-path}/internal/expr/**"
            - "${base-path}/internal/lake/**"
            - "${base-path}/internal/store/**"
            - "${base-path}/internal/duck/**"
          deny:
            - {pkg: github.com/mvd/mvd/internal/plan$, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/sqlparse, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/delta, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/aggstate, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/history, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/window, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/holistic, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/rewrite, desc: it is in a later layer}
        parts:
          list-mode: lax
          files:
            - "!$test"
            - "${base-path}/internal/fault/**"
            - "${base-path}/internal/token/**"
            - "${base-path}/internal/ast/**"
            - "${base-path}/internal/vector/**"
            - "${base-path}/internal/keymap/**"
            - "${base-path}/internal/memory/**"
            - "${base-path}/internal/testhook/**"
            - "${base-path}/internal/expr/**"
            - "${base-path}/internal/lake/**"
            - "${base-path}/internal/store/**"
            - "${base-path}/internal/duck/**"
            - "${base-path}/internal/plan/**"
            - "${base-path}/internal/sqlparse/**"
            - "${base-path}/internal/delta/**"
            - "${base-path}/internal/aggstate/**"
            - "${base-path}/internal/history/**"
            - "${base-path}/internal/window/**"
            - "${base-path}/internal/holistic/**"
            - "${base-path}/internal/rewrite/**"
          deny:
            - {pkg: github.com/mvd/mvd/internal/planner, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/exec, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/publish, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/spread, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/exchange, desc: it is in a later layer}
        engine:
          list-mode: lax
          files:
            - "!$test"
            - "${base-path}/internal/fault/**"
            - "${base-path}/internal/token/**"
            - "${base-path}/internal/ast/**"
            - "${base-path}/internal/vector/**"
            - "${base-path}/internal/keymap/**"
            - "${base-path}/internal/memory/**"
            - "${base-path}/internal/testhook/**"
            - "${base-path}/internal/expr/**"
            - "${base-path}/internal/lake/**"
            - "${base-path}/internal/store/**"
            - "${base-path}/internal/duck/**"
            - "${base-path}/internal/plan/**"
            - "${base-path}/internal/sqlparse/**"
            - "${base-path}/internal/delta/**"
            - "${base-path}/internal/aggstate/**"
            - "${base-path}/internal/history/**"
            - "${base-path}/internal/window/**"
            - "${base-path}/internal/holistic/**"
            - "${base-path}/internal/rewrite/**"
            - "${base-path}/internal/planner/**"
            - "${base-path}/internal/exec/**"
            - "${base-path}/internal/publish/**"
            - "${base-path}/internal/spread/**"
            - "${base-path}/internal/exchange/**"
          deny:
            - {pkg: github.com/mvd/mvd/internal/refresh, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/query, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/sandbox, desc: it is in a later layer}
        services:
          list-mode: lax
          files:
            - "!$test"
            - "${base-path}/internal/fault/**"
            - "${base-path}/internal/token/**"
            - "${base-path}/internal/ast/**"
            - "${base-path}/internal/vector/**"
            - "${base-path}/internal/keymap/**"
            - "${base-path}/internal/memory/**"
            - "${base-path}/internal/testhook/**"
            - "${base-path}/internal/expr/**"
            - "${base-path}/internal/lake/**"
            - "${base-path}/internal/store/**"
            - "${base-path}/internal/duck/**"
            - "${base-path}/internal/plan/**"
            - "${base-path}/internal/sqlparse/**"
            - "${base-path}/internal/delta/**"
            - "${base-path}/internal/aggstate/**"
            - "${base-path}/internal/history/**"
            - "${base-path}/internal/window/**"
            - "${base-path}/internal/holistic/**"
            - "${base-path}/internal/rewrite/**"
            - "${base-path}/internal/planner/**"
            - "${base-path}/internal/exec/**"
            - "${base-path}/internal/publish/**"
            - "${base-path}/internal/spread/**"
            - "${base-path}/internal/exchange/**"
            - "${base-path}/internal/refresh/**"
            - "${base-path}/internal/query/**"
            - "${base-path}/internal/sandbox/**"
            - "${base-path}/internal/advise/**"
          deny:
            - {pkg: github.com/mvd/mvd/internal/engine, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/pgcatalog, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/param, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/scheduler, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/health, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/metrics, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/pgserver, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/web, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/cluster, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/server, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd$, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/cmd, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/bench, desc: it is in a later layer}
        statements:
          list-mode: lax
          files:
            - "!$test"
            - "${base-path}/*.go"
            - "${base-path}/internal/engine/**"
            - "${base-path}/internal/param/**"
            - "${base-path}/internal/pgcatalog/**"
            - "${base-path}/internal/scheduler/**"
          deny:
            - {pkg: github.com/mvd/mvd/internal/health, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/metrics, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/pgserver, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/web, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/cluster, desc: it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/server, desc: it is in a later layer}
        duckdb:
          list-mode: lax
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/internal/duck/**"
            - "!${base-path}/internal/query/**"
            - "!${base-path}/internal/sandbox/**"
            - "!${base-path}/internal/engine/**"
            - "!${base-path}/internal/param/**"
            - "!${base-path}/internal/pgcatalog/**"
            - "!${base-path}/bench/**"
          deny:
            - {pkg: github.com/duckdb, desc: "DuckDB answers queries, and never maintains views"}
            - {pkg: github.com/mvd/mvd/internal/duck, desc: go through internal/query}
        tidb:
          list-mode: lax
          files: ["$all", "!${base-path}/internal/sqlparse/**"]
          deny:
            - {pkg: github.com/pingcap/tidb, desc: TiDB's types stay inside sqlparse}
        temporal:
          list-mode: lax
          files: ["$all", "!$test", "!${base-path}/internal/cluster/**"]
          deny:
            - {pkg: go.temporal.io, desc: go through internal/cluster}
