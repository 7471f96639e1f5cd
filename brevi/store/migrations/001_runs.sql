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
    body TEXT NOT NULL CHECK (json_valid(body))
);
CREATE INDEX runs_by_identifier ON runs (identifier);
CREATE INDEX unfinished_runs ON runs (position) WHERE NOT finished;
CREATE INDEX runs_by_ticket ON runs (ticket_id);
CREATE INDEX runs_by_pull ON runs (pr_url) WHERE pr_url IS NOT NULL;
CREATE INDEX runs_with_open_pull ON runs (position) WHERE pr_state IN ('open', 'draft');
CREATE INDEX shown_runs ON runs (shown_since) WHERE shown_since IS NOT NULL;
CREATE TABLE outbox (position INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE);
CREATE TABLE logs (run_id TEXT PRIMARY KEY, bytes INTEGER NOT NULL, lines INTEGER NOT NULL) WITHOUT ROWID;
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
CREATE TABLE revisions (ticket_id TEXT PRIMARY KEY, revision TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE repo_failures (repo TEXT PRIMARY KEY, count INTEGER NOT NULL, base_commit TEXT) WITHOUT ROWID;
