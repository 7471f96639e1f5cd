-- Set on one run of each pull request. The index holds all that the statistics read, so they touch no run's JSON.
ALTER TABLE runs ADD COLUMN pr_opened_at TEXT;
ALTER TABLE runs ADD COLUMN pr_repo TEXT;
ALTER TABLE runs ADD COLUMN pr_model TEXT;
ALTER TABLE runs ADD COLUMN pr_first_pass_green INTEGER;
ALTER TABLE runs ADD COLUMN pr_edited INTEGER;
ALTER TABLE runs ADD COLUMN pr_seconds_to_merge INTEGER;
ALTER TABLE runs ADD COLUMN pr_cost_usd REAL;
CREATE INDEX pull_outcomes ON runs (
    pr_repo, pr_model, pr_opened_at, pr_state, pr_first_pass_green, pr_edited, pr_seconds_to_merge, pr_cost_usd
) WHERE pr_opened_at IS NOT NULL;
UPDATE runs SET pr_opened_at = json_extract(body, '$.createdAt'), pr_repo = json_extract(body, '$.ticket.repo')
WHERE pr_url IS NOT NULL;
