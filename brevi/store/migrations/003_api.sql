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
CREATE INDEX tasks_by_repo ON tasks (json_extract(body, '$.repo'));
CREATE INDEX runs_by_repo ON runs (json_extract(body, '$.ticket.repo'));
CREATE INDEX runs_by_status ON runs (json_extract(body, '$.status'));
