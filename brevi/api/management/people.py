"""/api/me, /api/people, /api/sessions and /api/audit: the team, and what it did."""

from quart import Blueprint, Response, request

from brevi.api.http import answer, number_argument, read_body
from brevi.api.management.admission import add_to_audit, caller, needs
from brevi.protocol.base import Shape
from brevi.protocol.management.people import Me, NewPerson, PeopleResponse, RoleChange, SessionsResponse
from brevi.services.api_wiring import ApiServices

PAGE_ENTRIES = 100
MAX_PAGE_ENTRIES = 1000


def people_routes(api: ApiServices) -> Blueprint:
    routes = Blueprint("people", __name__, url_prefix="/api")
    people = api.core.people

    async def answer_saved(content: Shape, status: int = 200) -> Response:
        await api.core.store.committed()
        return answer(content, status)

    @routes.get("/me")
    @needs("viewer")
    async def me() -> Response:
        return answer(Me(role=caller().role or "viewer", person=caller().person))

    @routes.get("/people")
    @needs("admin")
    async def list_people() -> Response:
        return answer(PeopleResponse(people=people.all()))

    @routes.post("/people")
    @needs("admin", to="add a person")
    async def add_person() -> Response:
        body = await read_body(NewPerson)
        add_to_audit(api, subject=body.name, detail=f"as {body.role}")
        return await answer_saved(people.add(body.name, body.role), 201)

    @routes.post("/people/<person>/invite")
    @needs("admin", to="invite a person again")
    async def invite_again(person: str) -> Response:
        add_to_audit(api, subject=people.find(person).name)
        return await answer_saved(people.invite_again(person))

    @routes.put("/people/<person>/role")
    @needs("admin", to="change a role", works_on_full_disk=True)
    async def change_role(person: str) -> Response:
        role = (await read_body(RoleChange)).role
        add_to_audit(api, subject=people.find(person).name, detail=f"to {role}")
        return await answer_saved(people.set_role(person, role))

    @routes.delete("/people/<person>")
    @needs("admin", to="remove a person", works_on_full_disk=True)
    async def remove_person(person: str) -> Response:
        add_to_audit(api, subject=people.find(person).name)
        return await answer_saved(people.remove(person))

    @routes.get("/sessions")
    @needs("viewer")
    async def list_sessions() -> Response:
        return answer(SessionsResponse(sessions=api.sessions.seen_by(caller()), current=caller().session_id))

    @routes.delete("/sessions/<session_id>")
    @needs("viewer", to="end a session", works_on_full_disk=True)
    async def end_session(session_id: str) -> Response:
        session = api.sessions.end(caller(), session_id)
        add_to_audit(api, detail=f"of {session.person_name}")
        return await answer_saved(session)

    @routes.get("/audit")
    @needs("admin")
    async def read_audit() -> Response:
        limit = min(number_argument("limit") or PAGE_ENTRIES, MAX_PAGE_ENTRIES)
        word = request.args.get("q", "").strip()[:200]
        return answer(await api.audit.page(before=number_argument("before"), word=word, limit=limit))

    return routes
