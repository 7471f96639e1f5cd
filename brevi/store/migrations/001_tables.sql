CREATE TABLE runs (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    ticket_id TEXT NOT NULL,
    identifier TEXT NOT NULL COLLATE NOCASE,
    finished INTEGER NOT NULL,
    pr_url TEXT COLLATE NOCASE,
    pr_state TEXT,
    shown_since TEXT, -- when it finished, unless it is archived or exempt from the timers
    brief TEXT NOT NULL,
    body TEXT NOT NULL CHECK (json_valid(body)),
    -- How its pull request fared, on the one run that holds it.
    pr_opened_at TEXT,
    pr_repo TEXT,
    pr_model TEXT,
    pr_first_pass_green INTEGER,
    pr_edited INTEGER,
    pr_seconds_to_merge INTEGER,
    pr_cost_usd REAL
);
CREATE INDEX runs_by_identifier ON runs (identifier);
CREATE INDEX unfinished_runs ON runs (position) WHERE NOT finished;
CREATE INDEX runs_by_ticket ON runs (ticket_id);
CREATE INDEX runs_by_pull ON runs (pr_url) WHERE pr_url IS NOT NULL;
CREATE INDEX runs_with_open_pull ON runs (position) WHERE pr_state IN ('open', 'draft');
CREATE INDEX shown_runs ON runs (shown_since) WHERE shown_since IS NOT NULL;
CREATE INDEX runs_by_status ON runs (json_extract(body, '$.status'));
CREATE INDEX runs_by_repo_and_status ON runs (json_extract(body, '$.ticket.repo'), json_extract(body, '$.status'));
-- It holds all that the statistics read, so they touch no run's JSON.
CREATE INDEX pull_outcomes ON runs (
    pr_repo, pr_model, pr_opened_at, pr_state, pr_first_pass_green, pr_edited, pr_seconds_to_merge, pr_cost_usd
) WHERE pr_opened_at IS NOT NULL;
CREATE TABLE outbox (position INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE);
CREATE TABLE logs (
    run_id TEXT PRIMARY KEY,
    bytes INTEGER NOT NULL,
    lines INTEGER NOT NULL,
    tail BLOB NOT NULL DEFAULT x'' -- its end, while too short to be worth a sync; `bytes` and `lines` count it
) WITHOUT ROWID;
CREATE INDEX logs_with_tail ON logs (run_id) WHERE tail != x'';
CREATE TABLE leases (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL,
    worker_id TEXT NOT NULL,
    issued_at TEXT NOT NULL,
    watermark INTEGER NOT NULL,
    cancelling INTEGER NOT NULL,
    ending TEXT
) WITHOUT ROWID;
CREATE INDEX live_leases ON leases (id) WHERE ending IS NULL;
CREATE TABLE tasks (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX tasks_by_status ON tasks (status, position);
CREATE INDEX tasks_by_repo_and_status ON tasks (json_extract(body, '$.repo'), status);
CREATE TABLE revisions (ticket_id TEXT PRIMARY KEY, revision TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE repo_failures (repo TEXT PRIMARY KEY, count INTEGER NOT NULL, base_commit TEXT) WITHOUT ROWID;
CREATE TABLE spend (account TEXT PRIMARY KEY, usd REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE purses (
    id TEXT PRIMARY KEY,
    ticket_id TEXT NOT NULL,
    has_credential INTEGER NOT NULL,
    earlier_costs REAL NOT NULL,
    spent REAL NOT NULL,
    is_metered INTEGER NOT NULL,
    allowance REAL
) WITHOUT ROWID;
CREATE TABLE usage (
    day TEXT NOT NULL,
    worker_id TEXT NOT NULL,
    repo TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    cost_usd REAL,
    PRIMARY KEY (day, worker_id, repo, provider, model)
) WITHOUT ROWID;
CREATE TABLE memories (remote TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE retained (key TEXT PRIMARY KEY, until TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX retained_by_time ON retained (until);
CREATE TABLE tokens (id TEXT PRIMARY KEY, secret_hash TEXT NOT NULL, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE replays (
    key TEXT NOT NULL UNIQUE,
    request_hash TEXT NOT NULL,
    etag TEXT NOT NULL,
    body BLOB NOT NULL,
    expires_at TEXT NOT NULL
);
CREATE INDEX replays_by_expiry ON replays (expires_at);
-- No index: a row is written with every change of a run, and read by its position.
CREATE TABLE timeline (
    position INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    type TEXT NOT NULL,
    repo TEXT,
    task_id TEXT,
    run_id TEXT,
    worker_id TEXT
);
CREATE TABLE webhooks (id TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE webhook_deliveries (position INTEGER PRIMARY KEY, webhook_id TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX deliveries_by_webhook ON webhook_deliveries (webhook_id);
