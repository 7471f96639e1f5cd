"""Comments on issues and pull requests that appear once, however often they are sent."""

from brevi.integrations.github import rest
from brevi.integrations.github.api import GithubApi, repo_path
from brevi.integrations.github.text import fit_body, marker


async def list_comments(api: GithubApi, remote: str, number: int) -> list[rest.Comment]:
    return await api.get_all(list[rest.Comment], f"{repo_path(remote)}/issues/{number}/comments")


async def add_comment(api: GithubApi, remote: str, number: int, body: str) -> int:
    return (await api.write(rest.Comment, "POST", f"{repo_path(remote)}/issues/{number}/comments", body=body)).id


async def set_comment(api: GithubApi, remote: str, number: int, key: str, text: str) -> int:
    """Creates or edits the one comment marked with `key`. GitHub takes no client id, so this looks first."""
    body = fit_body(marker(key) + text)
    async with api.look_then_write:
        existing = await _find_marked(api, await list_comments(api, remote, number), key)
        if existing is None:
            return await add_comment(api, remote, number, body)
        if existing.body != body:
            await api.write(rest.Comment, "PATCH", f"{repo_path(remote)}/issues/comments/{existing.id}", body=body)
        return existing.id


async def add_reply(api: GithubApi, remote: str, number: int, first_comment_id: int, body: str) -> int:
    path = f"{repo_path(remote)}/pulls/{number}/comments/{first_comment_id}/replies"
    return (await api.write(rest.ReviewComment, "POST", path, body=body)).id


async def reply_once(api: GithubApi, remote: str, number: int, first_comment_id: int, key: str, text: str) -> None:
    async with api.look_then_write:
        comments = await api.get_all(list[rest.Comment], f"{repo_path(remote)}/pulls/{number}/comments")
        if await _find_marked(api, comments, key) is None:
            await add_reply(api, remote, number, first_comment_id, fit_body(marker(key) + text))


async def _find_marked(api: GithubApi, comments: list[rest.Comment], key: str) -> rest.Comment | None:
    start = marker(key).rstrip()
    marked = [comment for comment in comments if comment.body.startswith(start)]
    if not marked:
        return None
    login = (await api.viewer()).login  # anyone can copy a marker
    return next((comment for comment in marked if comment.author == login), None)
