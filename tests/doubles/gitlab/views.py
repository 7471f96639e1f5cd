"""The double's objects as REST shows them. Fields that brevi has no use for are left out."""

EXTERNAL_URL = "https://gitlab.invalid"  # what the server believes its address to be


def user(double, name):
    account = double.user(name)
    return {"id": account.id, "username": name, "name": name.title(), "state": account.state}


def simple_project(it):
    return {
        "id": it.id,
        "path_with_namespace": it.path,
        "description": None,
        "default_branch": it.default_branch if it.branches else None,
        "visibility": it.visibility,
        "last_activity_at": it.double.rest_time(it.double.now()),
    }


def project(it):
    return simple_project(it) | {
        "archived": it.archived,
        "merge_method": it.merge_method,
        "squash_option": it.squash_option,
        "remove_source_branch_after_merge": True,
    }


def _noteable(it, sign):
    return {
        "id": it.id,
        "iid": it.iid,
        "project_id": it.project.id,
        "title": it.title,
        "description": it.description,
        "state": it.state,
        "author": user(it.double, it.by),
        "user_notes_count": it.notes_count,
        "created_at": it.double.rest_time(it.created_at),
        "updated_at": it.double.rest_time(it.updated_at),
        "references": {"full": f"{it.project.path}{sign}{it.iid}"},
        "web_url": f"{EXTERNAL_URL}/{it.project.path}/-/{it.iid}",
    }


def issue(it):
    return _noteable(it, "#") | {"labels": it.labels, "confidential": it.confidential}


def merge_request(it):
    return _noteable(it, "!") | {
        "source_project_id": it.source and it.source.id,
        "source_branch": it.source_branch,
        "target_branch": it.target_branch,
        "draft": it.draft,
        "sha": it.sha,
        "merge_status": it.merge_status,
        "detailed_merge_status": it.detailed_merge_status,
        "merged_at": it.double.rest_time(it.merged_at),
        "reviewers": [user(it.double, name) for name in it.reviewers],
        "merge_user": it.merged_by and user(it.double, it.merged_by),
    }


def note(double, it, discussion=None):
    shown = {"id": it.id, "body": it.body, "author": user(double, it.by), "created_at": double.rest_time(it.at)}
    shown |= {"system": it.system, "internal": it.internal, "imported": it.imported}
    if discussion and discussion.is_thread:
        shown["resolved"] = discussion.resolved
    return shown | ({"position": discussion.position} if discussion and discussion.position else {})


def discussion(double, it):
    return {"id": it.id, "individual_note": not it.is_thread, "notes": [note(double, each, it) for each in it.comments]}


def pipeline(it):
    shown = {"id": it.id, "project_id": it.project.id, "sha": it.sha, "ref": it.ref, "source": it.source}
    return shown | {"status": it.status, "web_url": f"{EXTERNAL_URL}/{it.project.path}/-/pipelines/{it.id}"}


def job(it):
    shown = {"id": it.id, "name": it.name, "status": it.status, "allow_failure": it.allow_failure}
    shown["web_url"] = f"{EXTERNAL_URL}/-/jobs/{it.id}"
    shown |= {"failure_reason": it.failure_reason} if it.failure_reason else {}
    return shown | ({"downstream_pipeline": pipeline(it.downstream)} if it.kind == "bridge" else {})


def status(it, pipeline_id):
    shown = {"id": it.id, "name": it.name, "status": it.status, "allow_failure": it.allow_failure}
    return shown | {"pipeline_id": pipeline_id, "description": it.description, "target_url": it.target_url}


def diff(file):
    return {
        "old_path": file.get("previous_filename", file["filename"]),
        "new_path": file["filename"],
        "diff": file["patch"] + "\n" if "patch" in file else "",
        "new_file": file["status"] == "added",
        "renamed_file": file["status"] == "renamed",
        "deleted_file": file["status"] == "removed",
    }
