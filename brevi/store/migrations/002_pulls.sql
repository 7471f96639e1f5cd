-- A pull request gets a row of its own. Until now, one of its runs held its log in `brief`.
CREATE TABLE pulls (
    position INTEGER PRIMARY KEY,
    url TEXT NOT NULL UNIQUE COLLATE NOCASE,
    state TEXT,
    watch_until TEXT, -- of a closed one whose round resumes if it is reopened
    body TEXT NOT NULL CHECK (json_valid(body)),
    -- How it fared.
    opened_at TEXT,
    repo TEXT,
    model TEXT,
    first_pass_green INTEGER,
    edited INTEGER,
    seconds_to_merge INTEGER,
    cost_usd REAL
);

-- The runs that have a pull request. A damaged `brief` counts as empty here, and is left as it is in `runs`.
CREATE TEMP VIEW sharers AS
SELECT position, id, pr_url, pr_state, pr_opened_at, iif(json_valid(brief), brief, '{}') AS brief
FROM runs WHERE pr_url IS NOT NULL;

CREATE TEMP TABLE holders AS
SELECT
    (
        SELECT position FROM sharers WHERE pr_url = pull.pr_url
        ORDER BY pr_opened_at IS NOT NULL DESC, position DESC LIMIT 1
    ) AS position,
    max(pr_state IS 'merged') AS is_merged,
    json_group_array(id) AS run_ids,
    (
        SELECT json_group_array(json(post.value)) FROM sharers, json_each(sharers.brief, '$.posts') AS post
        WHERE pr_url = pull.pr_url
    ) AS posts
FROM sharers AS pull GROUP BY pr_url;

INSERT INTO pulls (url, state, body, opened_at, repo, model, first_pass_green, edited, seconds_to_merge, cost_usd)
SELECT
    runs.pr_url,
    iif(is_merged, 'merged', runs.pr_state),
    json_patch(
        coalesce(json_extract(sharers.brief, '$.pull'), '{}'),
        json_object(
            'url', runs.pr_url,
            'state', iif(is_merged, 'merged', runs.pr_state),
            'ticketId', ticket_id,
            'runIds', json(run_ids),
            'holderId', runs.id,
            'autopilot', json(json_extract(body, '$.autopilot')),
            'posts', json(posts),
            'forgeId', json_extract(sharers.brief, '$.pull.nodeId'),
            'nodeId', NULL,
            'earlierUsd', NULL
        )
    ),
    runs.pr_opened_at, pr_repo, pr_model, pr_first_pass_green, pr_edited, pr_seconds_to_merge, pr_cost_usd
FROM holders JOIN runs USING (position) JOIN sharers USING (position) ORDER BY position;

-- Each forge gets its own lines in the outbox. Until now, there was only GitHub.
UPDATE outbox SET key = 'github-' || key WHERE key GLOB 'pull *' OR key GLOB 'posts *';

DROP TABLE holders;
DROP VIEW sharers;
CREATE INDEX watched_pulls ON pulls (position) WHERE state IN ('open', 'draft') OR watch_until IS NOT NULL;

-- A run loses the pull request's columns. Its notes now say whether it is leased, and being cancelled.
CREATE TABLE new_runs (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    ticket_id TEXT NOT NULL,
    identifier TEXT NOT NULL COLLATE NOCASE,
    finished INTEGER NOT NULL,
    pr_url TEXT COLLATE NOCASE,
    pr_state TEXT,
    shown_since TEXT, -- when it finished, unless it is archived or exempt from the timers
    notes TEXT NOT NULL,
    body TEXT NOT NULL CHECK (json_valid(body))
);
INSERT INTO new_runs
SELECT
    position, runs.id, ticket_id, identifier, finished, pr_url, pr_state, shown_since,
    CASE WHEN json_valid(brief) THEN json_patch(
        json_remove(brief, '$.pull', '$.sharesPull', '$.posts', '$.wait'),
        json_object(
            'parking', json(json_extract(brief, '$.wait')),
            'pushedHeads', json(json_extract(brief, '$.pull.heads')),
            'isFirstPassGreen', json(json_type(brief, '$.pull.isFirstPassGreen')),
            'isLeased', json(iif(live.run_id IS NULL, 'false', 'true')),
            'isCancelling', json(iif(live.cancelling, 'true', 'false'))
        )
    ) ELSE brief END,
    body
FROM runs LEFT JOIN (
    SELECT run_id, max(cancelling) AS cancelling FROM leases WHERE ending IS NULL GROUP BY run_id
) AS live ON live.run_id = runs.id AND NOT finished;
DROP TABLE runs;
ALTER TABLE new_runs RENAME TO runs;
CREATE INDEX runs_by_identifier ON runs (identifier);
CREATE INDEX unfinished_runs ON runs (position) WHERE NOT finished;
CREATE INDEX runs_by_ticket ON runs (ticket_id);
CREATE INDEX shown_runs ON runs (shown_since) WHERE shown_since IS NOT NULL;
CREATE INDEX runs_by_status ON runs (json_extract(body, '$.status'));
CREATE INDEX runs_by_repo_and_status ON runs (json_extract(body, '$.ticket.repo'), json_extract(body, '$.status'));
-- It holds all that the statistics read, so they touch no JSON.
CREATE INDEX pull_outcomes ON pulls (
    repo, model, opened_at, state, first_pass_green, edited, seconds_to_merge, cost_usd
) WHERE opened_at IS NOT NULL;

CREATE TABLE new_leases (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL,
    worker_id TEXT NOT NULL,
    issued_at TEXT NOT NULL,
    watermark INTEGER NOT NULL,
    ending TEXT
) WITHOUT ROWID;
INSERT INTO new_leases SELECT id, run_id, worker_id, issued_at, watermark, ending FROM leases;
DROP TABLE leases;
ALTER TABLE new_leases RENAME TO leases;
CREATE INDEX live_leases ON leases (id) WHERE ending IS NULL;

-- The runs whose `wait` and `need` the host must work out at its next start.
CREATE TABLE runs_to_reload (id TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO runs_to_reload SELECT id FROM runs
WHERE json_extract(body, '$.archivedAt') IS NULL
    AND (NOT finished OR pr_state IN ('open', 'draft') OR json_extract(body, '$.status') = 'failed');
