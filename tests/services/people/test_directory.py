"""What time and the settings do to invitations, sessions and roles."""

import pytest
import trio

from brevi.protocol.errors import ConflictError, ForbiddenError, InvalidError
from brevi.protocol.management.people import Login
from brevi.services.api_wiring import ApiServices
from brevi.store.backup import restore_backup, write_backup
from tests.services.rig import Rig

DAY = 24 * 3600
TEAM = {"url": "https://brevi.test", "memberGroups": ["oidc:devs"]}


def login(rig, issuer="https://id.test"):
    return Login(
        way="oidc", issuer=issuer, subject="1", username="ada", groups=("oidc:devs",), seen_at=rig.calendar.stamp()
    )


async def test_an_invitation_expires_and_a_new_one_replaces_it(home, autojump_clock):
    async with Rig(home, team=TEAM).running() as rig:
        people = rig.services.people
        codes = [people.add("Ada", "admin").url.partition("=")[2], people.invite_again("ada").url.partition("=")[2]]
        with pytest.raises(ForbiddenError):
            people.check_invitation(codes[0])
        rig.slept = 7 * DAY - 60
        assert people.check_invitation(codes[1]).name == "Ada"
        rig.slept = 7 * DAY + 60
        with pytest.raises(ForbiddenError, match="expired"):
            people.accept(codes[1], login(rig))


async def test_a_session_that_expires_loses_its_open_socket(home, autojump_clock):
    async with Rig(home, team=TEAM).running() as rig:
        sessions = ApiServices(rig.services).sessions
        rig.nursery.start_soon(sessions.end_expired_forever)
        _, secret = sessions.start(rig.services.people.admit(login(rig)), "browser")
        rig.slept = 7 * DAY - 100
        with trio.fail_after(200), sessions.authenticate(secret).request(is_socket=True):
            await trio.sleep_forever()
        assert trio.current_time() >= 100
        assert sessions.authenticate(secret) is None


async def test_a_groups_role_follows_the_settings_and_lapses_without_a_sign_in(home, autojump_clock):
    async with Rig(home, team=TEAM).running() as rig:
        people = rig.services.people
        ada = people.admit(login(rig))
        await rig.configure(team={"memberGroups": [], "viewerGroups": ["oidc:devs"]})
        assert people.get(ada.id).role == "viewer"
        rig.slept = 31 * DAY
        assert people.get(ada.id).role is None
        assert people.admit(login(rig)).role == "viewer"


async def test_the_same_id_at_another_provider_is_another_person(home, autojump_clock):
    async with Rig(home, team=TEAM).running() as rig:
        people = rig.services.people
        admin = people.accept(people.add("Ada", "admin").url.partition("=")[2], login(rig))
        other = people.admit(login(rig, issuer="https://other.test"))
        assert (other.role, other.name) == ("member", "ada-2")
        with pytest.raises(ConflictError, match="already Ada's"):
            people.link(other, admin.logins[0])


async def test_a_new_invitation_unlinks_the_accounts_of_whoever_had_the_name(home, autojump_clock):
    async with Rig(home, team=TEAM).running() as rig:
        people = rig.services.people
        former = people.accept(people.add("Ada", "admin").url.partition("=")[2], login(rig))
        people.accept(people.invite_again("Ada").url.partition("=")[2], login(rig, issuer="https://other.test"))
        assert people.admit(login(rig)).id != former.id


async def test_a_restored_backup_revives_no_session_and_no_invitation(home, tmp_path, autojump_clock):
    async with Rig(home, team=TEAM).running() as rig:
        people = rig.services.people
        code = people.add("Max", "admin").url.partition("=")[2]
        _, secret = ApiServices(rig.services).sessions.start(people.admit(login(rig)), "browser")
    write_backup(home, tmp_path / "backup.zip")
    new_home = tmp_path / "restored"
    new_home.mkdir()
    restore_backup(tmp_path / "backup.zip", new_home)
    async with Rig(new_home, team=TEAM).running() as rig:
        assert ApiServices(rig.services).sessions.authenticate(secret) is None
        assert rig.services.people.find("Max").invited_until is None
        with pytest.raises(ForbiddenError):
            rig.services.people.check_invitation(code)


@pytest.mark.parametrize(
    "settings",
    [{"url": "http://brevi.test"}, {"url": "https://example.test/brevi"}, {"adminGroups": ["acme"]}],
)
async def test_settings_that_would_not_be_safe_are_refused(home, autojump_clock, settings):
    async with Rig(home).running() as rig:
        with pytest.raises(InvalidError, match=r"^team\."):
            rig.services.settings.update({"team": settings})
