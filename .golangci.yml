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
          files: ["!$test", &basics "${base-path}/internal/{inert,fault,token,ast,vector,keymap,memory,testhook,simd,geo,variant,textfile,result,pgtypes,output,access,config}/**"]
          deny:
            - {pkg: github.com/mvd/mvd/internal/expr, desc: &later it is in a later layer}
            - {pkg: github.com/mvd/mvd/internal/lake, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/store, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/duck, desc: *later}
        data:
          list-mode: lax
          files: ["!$test", *basics, &data "${base-path}/internal/{expr,lake,store,duck}/**"]
          deny:
            - {pkg: github.com/mvd/mvd/internal/plan$, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/sqlparse, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/delta, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/aggstate, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/history, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/window, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/holistic, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/rewrite, desc: *later}
        parts:
          list-mode: lax
          files: ["!$test", *basics, *data, &parts "${base-path}/internal/{plan,sqlparse,delta,aggstate,history,window,holistic,rewrite,shadow}/**"]
          deny:
            - {pkg: github.com/mvd/mvd/internal/planner, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/exec, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/publish, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/spread, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/exchange, desc: *later}
        engine:
          list-mode: lax
          files: ["!$test", *basics, *data, *parts, &engine "${base-path}/internal/{planner,exec,publish,spread,exchange}/**"]
          deny:
            - {pkg: github.com/mvd/mvd/internal/refresh, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/query, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/sandbox, desc: *later}
        services:
          list-mode: lax
          files: ["!$test", *basics, *data, *parts, *engine, "${base-path}/internal/{refresh,query,sandbox,advise,backup}/**"]
          deny:
            - {pkg: github.com/mvd/mvd/internal/engine, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/pgcatalog, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/param, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/scheduler, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/health, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/metrics, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/pgserver, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/web, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/cluster, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/server, desc: *later}
            - {pkg: github.com/mvd/mvd$, desc: *later}
            - {pkg: github.com/mvd/mvd/cmd, desc: *later}
            - {pkg: github.com/mvd/mvd/bench, desc: *later}
        statements:
          list-mode: lax
          files: ["!$test", "${base-path}/*.go", "${base-path}/internal/{engine,param,pgcatalog,scheduler}/**"]
          deny:
            - {pkg: github.com/mvd/mvd/internal/health, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/metrics, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/pgserver, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/web, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/cluster, desc: *later}
            - {pkg: github.com/mvd/mvd/internal/server, desc: *later}
        duckdb:
          list-mode: lax
          files: ["$all", "!$test", "!${base-path}/bench/**", "!${base-path}/internal/{duck,query,sandbox,engine,param,pgcatalog}/**"]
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
