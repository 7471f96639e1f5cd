import { LogOut } from "lucide-preact";
import { sentence } from "../../core/format";
import { me, signInWays } from "../../core/me";
import { visitProvider } from "../../core/team-session";
import type { Person, SignInWay } from "../../shapes";
import { askToSignOut } from "../../shell/sign-out";
import { Button } from "../../ui/controls";
import { Badge, Card, Header, Scroller } from "../../ui/layout";
import { OwnTokens } from "../settings/tokens";
import { ROLE_RIGHTS } from "./people";
import { Sessions } from "./sessions";

export function Account({ person }: { person: Person }) {
  const { role } = me.value;
  return (
    <>
      <Header title={person.name}>
        <Button icon={LogOut} onClick={askToSignOut}>
          Sign out
        </Button>
      </Header>
      <Scroller label="Your account">
        <div class="column stack readable">
          <Card title="Your accounts" aside={<Badge>{sentence(role)}</Badge>}>
            <p class="muted padded">{ROLE_RIGHTS[role]}</p>
            {signInWays.value?.map((way) => (
              <LoginRow key={way.name} way={way} person={person} />
            ))}
          </Card>
          <Sessions personId={person.id} />
          <OwnTokens personId={person.id} />
        </div>
      </Scroller>
    </>
  );
}

function LoginRow({ way, person }: { way: SignInWay; person: Person }) {
  const login = person.logins.find((each) => each.way === way.name);
  return (
    <section class="item" aria-label={way.title}>
      <div class="grow">
        <h3>{way.title}</h3>
        <p class="muted">{login ? login.username : "Not linked"}</p>
      </div>
      <Button onClick={() => visitProvider(way.name, "link")}>{login ? "Link again" : "Link"}</Button>
    </section>
  );
}
