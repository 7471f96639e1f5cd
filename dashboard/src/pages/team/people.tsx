import { Link, Trash2, UserPlus, Users } from "lucide-preact";
import { call, get, path, post, Unanswered } from "../../core/api";
import { moment, sentence } from "../../core/format";
import { useFetch } from "../../core/hooks";
import { host } from "../../core/live";
import { me, ROLES } from "../../core/me";
import type { Invitation, PeopleResponse, Person } from "../../shapes";
import { Button, Copyable } from "../../ui/controls";
import { Ask, showDialog, Tell } from "../../ui/dialog";
import { Await, Badge, Card, Empty } from "../../ui/layout";
import { attempt } from "../../ui/toasts";
import { Sessions } from "./sessions";

export const ROLE_RIGHTS = {
  viewer: "A viewer reads everything but the settings.",
  member: "A member also files tasks, steers, approves, retries and uses terminals.",
  admin: "An admin also has the settings, credentials, workers and people.",
};

type Reload = () => unknown;

export function Team() {
  const team = useFetch<PeopleResponse>("/api/people");
  const hasAddress = !!host.value.config.team.url;
  const invite = hasAddress && (
    <Button icon={UserPlus} onClick={() => showInvite(team.reload)}>
      Invite
    </Button>
  );
  const show = ({ people }: PeopleResponse) =>
    people.length ? (
      people.map((person) => <PersonRow key={person.id} person={person} reload={team.reload} />)
    ) : (
      <Empty icon={Users} title="Nobody yet">
        <p>
          {hasAddress
            ? "Invite someone, or name a group below."
            : "Give the team an address and a way to sign in, below."}
        </p>
      </Empty>
    );
  return (
    <>
      <Card title="People" aside={invite}>
        <Await what={team}>{show}</Await>
      </Card>
      {!!team.data?.people.length && <Sessions version={team.data} />}
    </>
  );
}

function PersonRow({ person, reload }: { person: Person; reload: Reload }) {
  const { id, name, role, chosenRole, logins, invitedUntil } = person;
  const accounts = logins.map(({ username, way }) => `${username} at ${way}`);
  const facts = [...accounts, invitedUntil && `Invited until ${moment(invitedUntil)}`];
  const setRole = (wanted: string) => call("PUT", path`/api/people/${id}/role`, { role: wanted }).finally(reload);
  const choose = (select: HTMLSelectElement) => {
    const wanted = select.value;
    if (id !== me.value.person?.id) return attempt(() => setRole(wanted));
    select.value = role ?? ""; // one arrow key must not lock an admin out
    showDialog(
      <Ask title={`Make yourself a ${wanted}?`} verb="Change my role" isDangerous onConfirm={() => setRole(wanted)}>
        <p class="muted">You lose these settings, and only another admin can give them back.</p>
      </Ask>,
    );
  };
  const inviteAgain = async () =>
    showInvitation(await post<Invitation>(path`/api/people/${id}/invite`).finally(reload));
  const remove = () => call("DELETE", path`/api/people/${id}`).then(reload);
  const confirmRemoval = () =>
    showDialog(
      <Ask title={`Remove ${name}?`} verb="Remove" isDangerous onConfirm={remove}>
        <p class="muted">Their sessions, terminals and tokens end at once. Only a new invitation lets them back in.</p>
      </Ask>,
    );
  return (
    <section class="item person" aria-label={name}>
      <div class="grow">
        <div class="line wrap">
          <h3>{name}</h3>
          {id === me.value.person?.id && <Badge>You</Badge>}
          {!chosenRole && <Badge>By group</Badge>}
        </div>
        <p class="muted">{facts.filter(Boolean).join(" · ")}</p>
      </div>
      <div class="actions">
        <select aria-label="Role" value={role ?? ""} onChange={({ currentTarget }) => choose(currentTarget)}>
          {!role && <option value="">No role</option>}
          <RoleOptions />
        </select>
        <Button kind="quiet" icon={Link} label="New invitation" onClick={inviteAgain} />
        <Button kind="quiet" icon={Trash2} label="Remove" onClick={confirmRemoval} />
      </div>
    </section>
  );
}

function RoleOptions() {
  return (
    <>
      {ROLES.map((role) => (
        <option key={role} value={role}>
          {sentence(role)}
        </option>
      ))}
    </>
  );
}

/** A link is given only once. So if the answer is lost though the person was added, they get a new one. */
async function addPerson(name: string, role: string): Promise<Invitation> {
  const everyone = async () => (await get<PeopleResponse>("/api/people")).people;
  const earlierIds = (await everyone()).map(({ id }) => id);
  return post<Invitation>("/api/people", { name, role }).catch(async (error) => {
    if (!(error instanceof Unanswered)) throw error;
    const added = (await everyone()).find((person) => person.name === name.trim() && !earlierIds.includes(person.id));
    if (!added) throw error;
    return post<Invitation>(path`/api/people/${added.id}/invite`);
  });
}

function showInvite(reload: Reload) {
  const invite = async (values: FormData) =>
    showInvitation(await addPerson(String(values.get("name")), String(values.get("role"))).finally(reload));
  showDialog(
    <Ask title="Invite someone" verb="Make the link" keptAs="invitation" onConfirm={invite}>
      <label class="labelled">
        Name <input name="name" required maxLength={60} />
      </label>
      <label class="labelled">
        Role
        <select name="role">
          <RoleOptions />
        </select>
      </label>
      <p class="muted">{Object.values(ROLE_RIGHTS).join(" ")}</p>
    </Ask>,
  );
}

function showInvitation({ person, url, expiresAt }: Invitation) {
  showDialog(
    <Tell title={`Send this link to ${person.name}`}>
      <p class="muted">
        Whoever opens it first becomes {person.name} here. It works until {moment(expiresAt)}.
      </p>
      <Copyable text={url} />
    </Tell>,
  );
}
