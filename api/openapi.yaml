openapi: 3.0.3
info:
  title: Lattice
  version: '1'
  description: >-
    A sorted, durable key-value store. A parameter or a JSON field that a route does not know is
    refused by name. A stream is JSON Lines; if it fails after it has begun, its last line is
    {"error": Problem} and the connection is closed with no final chunk.
servers:
  - url: http://127.0.0.1:7421
security:
  - token: []
  - {} # On loopback, unless the server requires tokens.

paths:
  /v1/trees/{tree}/keys/{key}:
    parameters:
      - $ref: '#/components/parameters/tree'
      - $ref: '#/components/parameters/key'
    get:
      operationId: getKey
      summary: Read a value
      parameters:
        - $ref: '#/components/parameters/snapshot'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
        - $ref: '#/components/parameters/timeout'
      responses:
        '200': {$ref: '#/components/responses/Value'}
        '304': {$ref: '#/components/responses/Unchanged'}
        default: {$ref: '#/components/responses/Problem'}
    head:
      operationId: headKey
      summary: Read a value's version and size
      parameters:
        - $ref: '#/components/parameters/snapshot'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
        - $ref: '#/components/parameters/timeout'
      responses:
        '200': {$ref: '#/components/responses/Exists'}
        '304': {$ref: '#/components/responses/Unchanged'}
        default: {$ref: '#/components/responses/Problem'}
    put:
      operationId: putKey
      summary: Set a value, durably
      parameters:
        - $ref: '#/components/parameters/ttl'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
        - $ref: '#/components/parameters/Idempotency-Key'
        - $ref: '#/components/parameters/no-wait'
        - $ref: '#/components/parameters/timeout'
      requestBody: {$ref: '#/components/requestBodies/Value'}
      responses:
        '204': {$ref: '#/components/responses/Written'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteKey
      summary: Delete a key, if it exists
      parameters:
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
        - $ref: '#/components/parameters/Idempotency-Key'
        - $ref: '#/components/parameters/no-wait'
        - $ref: '#/components/parameters/timeout'
      responses:
        '204': {$ref: '#/components/responses/Written'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/keys:
    parameters:
      - $ref: '#/components/parameters/tree'
    get:
      operationId: listKeys
      summary: Read a range, or one key
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/reverse'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/stream'
        - $ref: '#/components/parameters/keyInQuery'
        - $ref: '#/components/parameters/snapshot'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
        - $ref: '#/components/parameters/timeout'
      responses:
        '200':
          description: A page; with stream, an Entry on each line; with key, its value.
          headers:
            Lattice-State: {$ref: '#/components/headers/State'}
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Page'}
            application/jsonl:
              schema: {type: string}
            application/octet-stream:
              schema: {type: string, format: binary}
        '304': {$ref: '#/components/responses/Unchanged'}
        default: {$ref: '#/components/responses/Problem'}
    head:
      operationId: headKeyInQuery
      summary: As headKey, for the key in the query
      parameters:
        - $ref: '#/components/parameters/keyInQuery'
        - $ref: '#/components/parameters/snapshot'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
        - $ref: '#/components/parameters/timeout'
      responses:
        '200': {$ref: '#/components/responses/Exists'}
        '304': {$ref: '#/components/responses/Unchanged'}
        default: {$ref: '#/components/responses/Problem'}
    put:
      operationId: putKeyInQuery
      summary: As putKey, for the key in the query
      parameters:
        - $ref: '#/components/parameters/keyInQuery'
        - $ref: '#/components/parameters/ttl'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
        - $ref: '#/components/parameters/Idempotency-Key'
        - $ref: '#/components/parameters/no-wait'
        - $ref: '#/components/parameters/timeout'
      requestBody: {$ref: '#/components/requestBodies/Value'}
      responses:
        '204': {$ref: '#/components/responses/Written'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteRange
      summary: Delete a range, or one key
      description: >-
        It needs a key, a bound that is not empty, or all.
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/all'
        - $ref: '#/components/parameters/where'
        - $ref: '#/components/parameters/keyInQuery'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
        - $ref: '#/components/parameters/Idempotency-Key'
        - $ref: '#/components/parameters/no-wait'
        - $ref: '#/components/parameters/timeout'
      responses:
        '200':
          description: With where, how many keys were deleted.
          headers:
            Lattice-State: {$ref: '#/components/headers/State'}
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Count'}
        '204': {$ref: '#/components/responses/Written'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/batch:
    parameters:
      - $ref: '#/components/parameters/tree'
    post:
      operationId: batch
      summary: Set, delete and check keys, all or none
      parameters:
        - $ref: '#/components/parameters/ttl'
        - $ref: '#/components/parameters/Idempotency-Key'
        - $ref: '#/components/parameters/no-wait'
        - $ref: '#/components/parameters/timeout'
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Batch'}
      responses:
        '200':
          description: The batch is durable.
          headers:
            Lattice-State: {$ref: '#/components/headers/State'}
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Committed'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/state:
    parameters:
      - $ref: '#/components/parameters/tree'
    get:
      operationId: getState
      summary: Read a tree's pressure
      parameters:
        - $ref: '#/components/parameters/timeout'
      responses:
        '200':
          description: Its state. A tree that does not exist has the one that a first write would meet.
          headers:
            Lattice-State: {$ref: '#/components/headers/State'}
          content:
            application/json:
              schema: {$ref: '#/components/schemas/TreeState'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees:
    get:
      operationId: listTrees
      summary: List trees and aliases
      parameters:
        - $ref: '#/components/parameters/tenant'
        - $ref: '#/components/parameters/timeout'
      responses:
        '200':
          description: The names that their tenant knows them by.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Trees'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/status:
    get:
      operationId: getStatus
      summary: Read the whole store's pressure, as an admin
      parameters:
        - $ref: '#/components/parameters/timeout'
      responses:
        '200':
          description: A lattice.v1.Status, in protobuf's JSON.
          headers:
            Lattice-State: {$ref: '#/components/headers/State'}
          content:
            application/json:
              schema: {type: object}
        default: {$ref: '#/components/responses/Problem'}

  /v1/backup:
    get:
      operationId: backup
      summary: Download a backup of the store, or of a tenant
      description: >-
        If it fails after it has begun, the connection closes with no final chunk. HTTP/1.0 has no
        chunks, and is refused.
      parameters:
        - {name: tenant, in: query, description: By default the token's tenant or the whole store for an admin., schema: {type: string}}
        - $ref: '#/components/parameters/timeout'
      responses:
        '200':
          description: A file for lattice restore.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        default: {$ref: '#/components/responses/Problem'}

  /v1/rpc/{method}:
    parameters:
      - $ref: '#/components/parameters/method'
    post:
      operationId: call
      summary: Call any method of the gRPC API
      description: >-
        Requests and replies are the messages of api/lattice/v1 in protobuf's JSON, where bytes are
        base64. No body is an empty request. Write and BulkLoad take a request on each line.
      parameters:
        - $ref: '#/components/parameters/Idempotency-Key'
        - $ref: '#/components/parameters/timeout'
      requestBody:
        content:
          application/json:
            schema: {type: object}
          application/jsonl:
            schema: {type: string}
      responses:
        '200':
          description: The reply, or a reply on each line.
          headers:
            Lattice-State: {$ref: '#/components/headers/State'}
          content:
            application/json:
              schema: {type: object}
            application/jsonl:
              schema: {type: string}
        default: {$ref: '#/components/responses/Problem'}

  /metrics:
    get:
      operationId: metrics
      summary: Read the metrics, as an admin
      responses:
        '200':
          description: Prometheus's text format.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: '#/components/responses/Problem'}

  /healthz:
    get:
      operationId: healthz
      summary: Is the process alive?
      security: []
      responses:
        '200':
          description: It is, even if saturated or draining.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: '#/components/responses/Problem'}
    head:
      operationId: headHealthz
      summary: As healthz
      security: []
      responses:
        '200': {description: It is.}
        default: {$ref: '#/components/responses/Problem'}

  /readyz:
    get:
      operationId: readyz
      summary: Is it taking calls?
      security: []
      responses:
        '200':
          description: It is, even if saturated. While it drains the status is 503.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: '#/components/responses/Problem'}
    head:
      operationId: headReadyz
      summary: As readyz
      security: []
      responses:
        '200': {description: It is.}
        default: {$ref: '#/components/responses/Problem'}

  /openapi.yaml:
    get:
      operationId: openAPI
      summary: Read this description
      security: []
      responses:
        '200':
          description: This file.
          content:
            application/yaml:
              schema: {type: string}
        default: {$ref: '#/components/responses/Problem'}

  /:
    get:
      operationId: index
      summary: Read the status page, or where to start
      security: []
      responses:
        '200':
          description: The status page if Accept names text/html, and otherwise the main routes.
          content:
            text/html:
              schema: {type: string}
            text/plain:
              schema: {type: string}
        default: {$ref: '#/components/responses/Problem'}

  /page/{file}:
    get:
      operationId: pageFile
      summary: Read a file of the status page
      security: []
      parameters:
        - {name: file, in: path, required: true, description: A name that the page uses., schema: {type: string}}
      responses:
        '200':
          description: A script, a style sheet or an image.
          content:
            text/javascript:
              schema: {type: string}
            text/css:
              schema: {type: string}
            image/svg+xml:
              schema: {type: string}
        default: {$ref: '#/components/responses/Problem'}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  parameters:
    tree:
      name: tree
      in: path
      required: true
      description: A name among the caller's trees, or t/TENANT/NAME with each / escaped.
      schema: {type: string}
    key:
      name: key
      in: path
      required: true
      description: Any bytes. It is the rest of the path, so its slashes need no escaping.
      schema: {type: string}
    keyInQuery:
      name: key
      in: query
      description: One key, for clients that would clean its dots and slashes in a path.
      schema: {type: string}
    method:
      name: method
      in: path
      required: true
      description: A method of lattice.v1.Data or lattice.v1.Admin.
      schema:
        type: string
        enum: [
          Get, GetMany, Page, Scan, GetField, OpenSnapshot, CloseSnapshot, Set, GetOrSet,
          Delete, SetMany, DeleteRange, SetManyAtomic, ApplyDeltas, Increment, BulkAppendChunk,
          Merge, Write, BulkLoad, OpenCursor, ReadFeed, CommitCursor, ResetCursor, DropCursor,
          GetState, Watch, WaitHealthy, Identify, ListTrees, GetRules, GetUsage, CreateTree,
          DropTree, SetAlias, DropAlias, SetDefaultTTL, SetLimit, ListTenants, CreateTenant,
          PauseTenant, ResumeTenant, DropTenant, GetStatus, WatchAll, Override, CreateToken,
          ListTokens, RevokeToken, GetOverview, Backup, Compact]
    prefix:
      name: prefix
      in: query
      description: Only keys that begin with this.
      schema: {type: string}
    from:
      name: from
      in: query
      description: The least key.
      schema: {type: string}
    to:
      name: to
      in: query
      description: Only keys below this.
      schema: {type: string}
    reverse:
      name: reverse
      in: query
      description: From the greatest key down.
      schema: {type: boolean}
    limit:
      name: limit
      in: query
      description: The most entries in a page, which never has over 1,000, or in a whole stream.
      schema: {type: integer, format: int64, minimum: 1}
    stream:
      name: stream
      in: query
      description: Send the whole range, as of one moment, as JSON Lines.
      schema: {type: boolean}
    snapshot:
      name: snapshot
      in: query
      description: An id from OpenSnapshot, to read from.
      schema: {type: string}
    all:
      name: all
      in: query
      description: Every key of the tree.
      schema: {type: boolean}
    where:
      name: where
      in: query
      description: Delete only what this CEL approves of, given key, value, text and json.
      schema: {type: string}
    tenant:
      name: tenant
      in: query
      description: Whose, if not the caller's.
      schema: {type: string}
    ttl:
      name: ttl
      in: query
      description: How long what is set lasts, such as 90m, 7d or never.
      schema: {type: string}
    no-wait:
      name: no-wait
      in: query
      description: Refuse at once rather than wait for room.
      schema: {type: boolean}
    timeout:
      name: timeout
      in: query
      description: A deadline for the call, such as 500ms.
      schema: {type: string}
    If-Match:
      name: If-Match
      in: header
      description: For one key, the version that it must have.
      schema: {type: string}
    If-None-Match:
      name: If-None-Match
      in: header
      description: For one key. A write takes *, for a key with no value; a read takes versions too.
      schema: {type: string}
    Idempotency-Key:
      name: Idempotency-Key
      in: header
      description: A request id, which makes a retry safe for 10 minutes.
      schema: {type: string}

  headers:
    State:
      description: The tree's state. Slow down at throttled.
      schema: {$ref: '#/components/schemas/State'}
    ETag:
      description: The key's version, in quotes.
      schema: {type: string}
    TTL:
      description: The time that is left, if the key expires.
      schema: {type: number}

  requestBodies:
    Value:
      description: Up to 16 MiB, of any type.
      content:
        application/octet-stream:
          schema: {type: string, format: binary}

  responses:
    Value:
      description: The value.
      headers: &entry
        ETag: {$ref: '#/components/headers/ETag'}
        Lattice-State: {$ref: '#/components/headers/State'}
        Lattice-TTL-Seconds: {$ref: '#/components/headers/TTL'}
      content:
        application/octet-stream:
          schema: {type: string, format: binary}
    Exists:
      description: The key has a value.
      headers: *entry
    Unchanged:
      description: The key has a version that If-None-Match names.
      headers: *entry
    Written:
      description: It is durable. Only a conditional PUT has an ETag.
      headers:
        ETag: {$ref: '#/components/headers/ETag'}
        Lattice-State: {$ref: '#/components/headers/State'}
    Problem:
      description: Why the call failed.
      headers:
        Retry-After:
          description: Seconds. It is there if, and only if, waiting can help.
          schema: {type: integer}
      content:
        application/problem+json:
          schema: {$ref: '#/components/schemas/Problem'}

  schemas:
    State: {type: string, enum: [healthy, throttled, saturated]}
    Version: {type: string, pattern: '^[0-9a-f]{16}-[0-9a-f]{16}$'}
    Entry:
      type: object
      description: A key or a value is a string if it is UTF-8, and is otherwise in base64.
      required: [version]
      properties:
        key: {type: string}
        key_base64: {type: string, format: byte}
        value: {type: string}
        value_base64: {type: string, format: byte}
        type:
          description: Of a CRDT, whose value is its encoded state.
          type: string
          enum: [counter, set, map, register, multi_register]
        version: {$ref: '#/components/schemas/Version'}
        expires_at: {type: string, format: date-time}
        ttl_seconds: {type: number}
    Page:
      type: object
      required: [entries]
      properties:
        entries:
          type: array
          items: {$ref: '#/components/schemas/Entry'}
        next: {type: string, description: 'The path and query of the next page, if there is one.'}
    Batch:
      type: object
      additionalProperties: false
      required: [ops]
      properties:
        ops:
          type: array
          items: {$ref: '#/components/schemas/Op'}
    Op:
      type: object
      description: It has one form of a key. A set has one form of a value, and a check has a condition.
      additionalProperties: false
      properties:
        op: {type: string, enum: [set, delete, check], default: set}
        key: {type: string}
        key_base64: {type: string, format: byte}
        value: {type: string}
        value_base64: {type: string, format: byte}
        ttl: {type: string, example: 90m}
        if_version: {$ref: '#/components/schemas/Version'}
        if_absent: {type: boolean}
    Committed:
      type: object
      properties:
        version: {$ref: '#/components/schemas/Version'}
    Count:
      type: object
      required: [count]
      properties:
        count: {type: integer, format: int64}
    Trees:
      type: object
      required: [trees, aliases]
      properties:
        trees: {type: array, items: {type: string}}
        aliases: {type: object, additionalProperties: {type: string}}
    TreeState:
      type: object
      required: [state, cause]
      properties:
        state: {$ref: '#/components/schemas/State'}
        cause: {type: string, example: flush_latency}
        age_seconds: {type: number}
        queued_writes: {type: integer, format: int64}
        queued_bytes: {type: integer, format: int64}
        accepted: {type: integer, format: int64}
        refused: {type: integer, format: int64}
        paced: {type: integer, format: int64}
        cursors:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              lag_seconds: {type: number}
              holds_log: {type: boolean}
              gap: {type: boolean}
              fresh: {type: boolean}
    Problem:
      type: object
      required: [title, status, reason, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        reason:
          type: string
          enum: [
            OUTCOME_UNKNOWN, SATURATED, RATE_LIMITED, QUOTA_EXCEEDED, PAUSED, TOO_LARGE, SHUTTING_DOWN,
            VERSION_MISMATCH, WRONG_TYPE, CORRUPT, INVALID, NOT_FOUND, CURSOR_GAP, SNAPSHOT_EXPIRED,
            UNAUTHENTICATED, FORBIDDEN, DEADLINE_EXCEEDED, CANCELED, INTERNAL]
        detail: {type: string}
        retry_after_seconds: {type: number}
        tree: {type: string}
        cause: {type: string, description: 'The signal''s, or the reason behind an unknown outcome.'}
        source: {type: string, description: What refused a saturated write.}
        waited_seconds: {type: number}
        at_gate_seconds: {type: number}
        in_queue_seconds: {type: number}
        tenant: {type: string, description: Set if the limit is the tenant's.}
        dimension: {type: string}
        current: {type: integer, format: int64}
        requested: {type: integer, format: int64}
        limit: {type: integer, format: int64}
        key: {type: string}
        key_base64: {type: string, format: byte}
        current_version: {type: string, nullable: true, description: Null if the key has no value.}
        partial:
          type: object
          description: Set if part of the call was done.
          properties:
            done: {type: integer, format: int64}
            unknown: {type: integer, format: int64}
            rest: {type: string, description: The query for what is left of a range.}
