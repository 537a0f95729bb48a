openapi: 3.0.3
info:
  title: mvd
  version: "1"
  description: |
    The HTTP API of `mvd serve`. Times are RFC 3339 in UTC. A field that has no
    value is null, never missing. Later releases may add fields and values.
    A view's name is percent-encoded in a path, and matches in any letter case.
security:
  - basic: []
  - bearer: []
  - {}
paths:
  /api/v1/whoami:
    get:
      operationId: whoami
      summary: The caller and the server
      responses:
        "200":
          description: Who the request was taken to be from.
          content: {application/json: {schema: {$ref: "#/components/schemas/Whoami"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/views:
    get:
      operationId: listViews
      summary: Every view, in order of name
      description: Answered from what the scheduler last saw. It never waits for a catalog.
      responses:
        "200":
          description: The views.
          content:
            application/json:
              schema:
                type: object
                required: [views]
                properties:
                  views: {type: array, items: {$ref: "#/components/schemas/View"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/views/{name}:
    get:
      operationId: getView
      summary: One view, with its definition and columns
      parameters: [{$ref: "#/components/parameters/ViewName"}]
      responses:
        "200":
          description: The view.
          content: {application/json: {schema: {$ref: "#/components/schemas/ViewDetail"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/views/{name}/plan:
    get:
      operationId: getViewPlan
      summary: How a view is maintained, and what refreshing it now would do
      description: As EXPLAIN REFRESH MATERIALIZED VIEW. It asks the catalogs. For admins.
      parameters: [{$ref: "#/components/parameters/ViewName"}]
      responses:
        "200":
          description: Lines of text, indented with spaces.
          content:
            application/json:
              schema:
                type: object
                required: [plan]
                properties:
                  plan: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/views/{name}/rows:
    get:
      operationId: getViewRows
      summary: A sample of a view's rows, in no set order
      parameters:
        - $ref: "#/components/parameters/ViewName"
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: The rows.
          content: {application/json: {schema: {$ref: "#/components/schemas/Result"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/history:
    get:
      operationId: listHistory
      summary: Refreshes, newest first
      parameters:
        - {name: view, in: query, description: Only this view's. It may have been dropped since., schema: {type: string}}
        - {name: before, in: query, description: The previous page's next_before., schema: {type: integer, format: int64, minimum: 1}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [history, next_before]
                properties:
                  history: {type: array, items: {$ref: "#/components/schemas/HistoryEntry"}}
                  next_before: {type: integer, format: int64, nullable: true, description: Null on the last page.}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/tables:
    get:
      operationId: listTables
      summary: The base tables that views read, and their health
      description: Measured from manifests in the background. For admins.
      responses:
        "200":
          description: The tables, in order of name.
          content:
            application/json:
              schema:
                type: object
                required: [tables]
                properties:
                  tables: {type: array, items: {$ref: "#/components/schemas/Table"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/statements:
    post:
      operationId: runStatements
      summary: Run SQL and wait for its results
      description: |
        Each request is a session of its own, with the caller's role and the server's limits.
        The first statement that fails ends the request, and those before it stay done.
        A 200 response always has every row.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [sql]
              properties:
                sql: {type: string, description: Statements separated by semicolons; only one if there are parameters.}
                parameters:
                  type: array
                  description: The values of $1, $2 and so on. Each is a string, a number, a boolean or null.
                  items: {nullable: true}
      responses:
        "200":
          description: Every statement succeeded.
          content:
            application/json:
              schema:
                type: object
                required: [results, notices]
                properties:
                  results: {type: array, description: One for each statement., items: {$ref: "#/components/schemas/Result"}}
                  notices: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/refreshes:
    post:
      operationId: startRefresh
      summary: Start a refresh
      description: It goes on whether or not the caller stays. For admins.
      parameters:
        - name: Idempotency-Key
          in: header
          description: |
            For 24 hours, across restarts, the same user's request with the same key gets the same
            refresh. One that was Interrupted starts again. Another body with the key gets 422.
          schema: {type: string, minLength: 1, maxLength: 255}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              description: Give either views or all.
              properties:
                views: {type: array, items: {type: string}}
                all: {type: boolean}
                full: {type: boolean, description: Rebuild the views even if they are current.}
                cascade: {type: boolean, description: First refresh the views that they read.}
      responses:
        "202":
          description: The refresh, new or found by its key.
          headers:
            Location: {required: true, description: Where to poll., schema: {type: string}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Refresh"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/refreshes/{id}:
    get:
      operationId: getRefresh
      summary: Poll a refresh
      description: For admins.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - {name: wait, in: query, description: Seconds to wait for the refresh to end before answering., schema: {type: integer, minimum: 0, maximum: 60, default: 0}}
      responses:
        "200":
          description: The refresh, whatever its status.
          content: {application/json: {schema: {$ref: "#/components/schemas/Refresh"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: This file
      responses:
        "200":
          description: The description of the API.
          content: {application/yaml: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus
      responses:
        "200":
          description: Prometheus's text format.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Error"}
  /healthz:
    get:
      operationId: getHealth
      summary: Whether the process answers
      security: []
      responses:
        "200":
          description: It does.
          content: {text/plain: {schema: {type: string}}}
  /readyz:
    get:
      operationId: getReadiness
      summary: Whether the server takes queries
      security: []
      responses:
        "200":
          description: It does.
          content: {text/plain: {schema: {type: string}}}
        "503":
          description: It is starting or stopping, or cannot read its state directory.
          content: {text/plain: {schema: {type: string}}}
components:
  securitySchemes:
    basic: {type: http, scheme: basic}
    bearer: {type: http, scheme: bearer}
  parameters:
    ViewName: {name: name, in: path, required: true, schema: {type: string}}
  responses:
    Error:
      description: The request failed.
      content:
        application/json:
          schema:
            type: object
            required: [error, statements_done]
            properties:
              error: {$ref: "#/components/schemas/Error"}
              statements_done: {type: integer, nullable: true, description: "If a statement of runStatements failed, how many succeeded before it."}
  schemas:
    Error:
      type: object
      required: [sqlstate, message, hint, position]
      properties:
        sqlstate: {type: string, minLength: 5, maxLength: 5}
        message: {type: string}
        hint: {type: string, nullable: true}
        position: {type: integer, nullable: true, description: "The character of the SQL at fault, from 1."}
    Whoami:
      type: object
      required: [user, role, version, sql_address]
      properties:
        user: {type: string, nullable: true, description: Null when the server has no users.}
        role: {type: string, enum: [reader, admin]}
        version: {type: string}
        sql_address: {type: string, nullable: true, description: The host and port on which the server listens for PostgreSQL clients.}
    Advice:
      type: object
      required: [code, severity, message]
      properties:
        code: {type: string, enum: [deleted_rows, small_files, delete_files, snapshots, repeated_full_refreshes, not_incremental, target_lag_missed]}
        severity: {type: string, enum: [info, warning]}
        message: {type: string}
    Column:
      type: object
      required: [name, type]
      properties:
        name: {type: string}
        type: {type: string, example: "DECIMAL(12,2)"}
    View:
      type: object
      required: [name, is_stale, is_refreshing, incremental, autorefresh, policy, lag_seconds, target_lag_seconds, target_lag_missed,
        row_count, last_refresh, last_check, next_refresh, consecutive_failures, error, reads_tables, reads_views, published_as, advice]
      properties:
        name: {type: string}
        is_stale: {type: boolean, nullable: true, description: Null until the scheduler has looked at the view.}
        is_refreshing: {type: boolean}
        incremental: {type: boolean}
        autorefresh: {type: boolean}
        policy: {type: string, nullable: true, description: "When the view is refreshed, in words."}
        lag_seconds: {type: number, nullable: true, description: The age of the oldest change that the view lacks; 0 when it is current.}
        target_lag_seconds: {type: number, nullable: true}
        target_lag_missed: {type: boolean}
        row_count: {type: integer, format: int64}
        last_refresh: {type: string, format: date-time, nullable: true}
        last_check: {type: string, format: date-time, nullable: true, description: When the scheduler last compared the view with its tables.}
        next_refresh: {type: string, format: date-time, nullable: true}
        consecutive_failures: {type: integer}
        error: {type: string, nullable: true, description: "Why the last refresh or publication failed, or why staleness cannot be told."}
        reads_tables: {type: array, description: The names that listTables gives., items: {type: string}}
        reads_views: {type: array, items: {type: string}}
        published_as: {type: string, nullable: true, description: "The Iceberg table that the view keeps, as schema.table."}
        advice: {type: array, items: {$ref: "#/components/schemas/Advice"}}
    ViewDetail:
      allOf:
        - $ref: "#/components/schemas/View"
        - type: object
          required: [definition, columns]
          properties:
            definition: {type: string, description: The statement that creates the view as it now is.}
            columns: {type: array, items: {$ref: "#/components/schemas/Column"}}
    Result:
      type: object
      required: [command, columns, rows, row_count]
      properties:
        command: {type: string, example: SELECT}
        columns: {type: array, items: {$ref: "#/components/schemas/Column"}}
        rows:
          type: array
          description: |
            Each row is an array in the order of the columns. Numbers have all their digits, which may be
            more than a double holds. Dates and times are ISO strings, and binary values are base64.
          items: {type: array, items: {nullable: true}}
        row_count: {type: integer, format: int64}
    ViewRefresh:
      type: object
      description: One refresh of one view, named as in SYS_MV_REFRESH_HISTORY.
      required: [mv_name, status, refresh_type, start_time, end_time, duration_seconds, started_by, reason, detail,
        rows_inserted, rows_deleted, files_read, rows_read, bytes_read, snapshots, ran_on, ran_on_detail]
      properties:
        mv_name: {type: string}
        status: {type: string, enum: [Success, Failed]}
        refresh_type: {type: string, enum: [Incremental, Full, None, Publish], description: Publish is the commit to the table of a published view.}
        start_time: {type: string, format: date-time}
        end_time: {type: string, format: date-time}
        duration_seconds: {type: number}
        started_by: {type: string, enum: [Manual, Auto]}
        ran_on: {type: string, enum: [local, workers]}
        ran_on_detail: {type: string, nullable: true, description: "The workers' workflow, or why a large refresh stayed local."}
        reason: {type: string, nullable: true, description: Why the refresh was full., example: snapshot_expired}
        detail: {type: string, nullable: true, description: "The reason or the failure, in a sentence."}
        rows_inserted: {type: integer, format: int64}
        rows_deleted: {type: integer, format: int64}
        files_read: {type: integer, format: int64}
        rows_read: {type: integer, format: int64}
        bytes_read: {type: integer, format: int64}
        snapshots:
          type: array
          description: Snapshot ids are strings, since a double cannot hold them. "0" is no snapshot.
          items:
            type: object
            required: [table, from, to]
            properties:
              table: {type: string}
              from: {type: string}
              to: {type: string}
    HistoryEntry:
      allOf:
        - $ref: "#/components/schemas/ViewRefresh"
        - type: object
          required: [id]
          properties:
            id: {type: integer, format: int64, description: It grows with each entry.}
    Table:
      type: object
      required: [name, read_by, last_check, error, health, advice]
      properties:
        name: {type: string, example: shop.orders}
        read_by: {type: array, description: The views that read it directly., items: {type: string}}
        last_check: {type: string, format: date-time, nullable: true}
        error: {type: string, nullable: true, description: Why the last check failed.}
        health:
          type: object
          nullable: true
          description: The main branch as last measured; null until it has been.
          required: [snapshot_id, last_commit, snapshots, row_count, deleted_rows, deleted_row_ratio, data_files, data_bytes, small_files, delete_files]
          properties:
            snapshot_id: {type: string}
            last_commit: {type: string, format: date-time, nullable: true}
            snapshots: {type: integer}
            row_count: {type: integer, format: int64, description: The rows of the data files less deleted_rows.}
            deleted_rows: {type: integer, format: int64, description: "An estimate: deletes may overlap, and an equality delete counts as one row."}
            deleted_row_ratio: {type: number, minimum: 0, maximum: 1}
            data_files: {type: integer}
            data_bytes: {type: integer, format: int64}
            small_files: {type: integer, description: Data files under 8 MiB.}
            delete_files: {type: integer, description: Delete files and deletion vectors.}
        advice: {type: array, items: {$ref: "#/components/schemas/Advice"}}
    Refresh:
      type: object
      required: [id, status, user, views, all, full, cascade, start_time, end_time, results, error]
      properties:
        id: {type: string}
        status:
          type: string
          enum: [Running, Success, Failed, Interrupted]
          description: Failed means that at least one view failed. Interrupted means that the server stopped first.
        user: {type: string, nullable: true}
        views: {type: array, items: {type: string}}
        all: {type: boolean}
        full: {type: boolean}
        cascade: {type: boolean}
        start_time: {type: string, format: date-time}
        end_time: {type: string, format: date-time, nullable: true}
        results: {type: array, description: "One for each view, once the refresh has ended.", items: {$ref: "#/components/schemas/ViewRefresh"}}
        error:
          nullable: true
          allOf: [{$ref: "#/components/schemas/Error"}]
