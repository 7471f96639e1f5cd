-- Nearly all of a long history is archived and merged. These find the rest, and a run at work writes to neither.
CREATE INDEX unarchived_runs ON runs (json_extract(body, '$.status'))
WHERE finished AND json_extract(body, '$.archivedAt') IS NULL;
CREATE INDEX runs_with_open_pull ON runs (position) WHERE pr_state IN ('open', 'draft');
