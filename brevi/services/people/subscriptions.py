"""Keeping a personal subscription for its owner's tickets. On a host that is not shared, every ticket is theirs."""

from collections.abc import Sequence

from brevi.protocol.actors import OPERATOR
from brevi.protocol.settings.config import AgentConfig, AgentCredentials
from brevi.protocol.work.owners import Owner
from brevi.rules import subscription
from brevi.rules.agents import adapter_for, command_of, connect_command, has_credential
from brevi.rules.scheduling.personal_plans import PERSONAL_PLANS, PersonalPlan
from brevi.services.people.owners import Owners
from brevi.services.settings import Settings

# Everyone whom some work is for: its ticket's owner, and at a terminal its user too. None is the operator.
Users = Sequence[Owner | None]


class Subscriptions:
    """Chooses between a subscription and an API key, by whom the work is for."""

    def __init__(self, settings: Settings, owners: Owners) -> None:
        self._settings = settings
        self._owners = owners

    def fitted(self, agent: AgentConfig, users: Users, lent: AgentCredentials | None) -> AgentConfig:
        """The agent's settings without each subscription that is not these users', and on each that is.

        `lent` are the credentials among them that the operator's command line discovered.
        """
        if not self._settings.config.is_shared:
            return agent
        unused: list[str] = []
        for plan in PERSONAL_PLANS.values():
            if not plan.is_in(agent):
                continue
            if self._strangers(plan, users, lent):
                unused.append(plan.login)
            elif not (lent and getattr(lent, plan.key)) and not any(getattr(agent, key) for key in plan.other_keys):
                unused.append(plan.key)  # which a worker would prefer
        return agent.model_copy(update=dict.fromkeys(unused, ""))

    def would_withhold(self, agent: AgentConfig, users: Users, lent: AgentCredentials | None) -> bool:
        """Whether the agent's settings hold a subscription that is not these users'."""
        plans = PERSONAL_PLANS.values() if self._settings.config.is_shared else ()
        return any(plan.is_in(agent) and self._strangers(plan, users, lent) for plan in plans)

    def refusal(self, agent: AgentConfig, users: Users, lent: AgentCredentials | None) -> str | None:
        """Why `fitted` has left this agent with no credential. None if it has one, or has none for another reason."""
        config = self._settings.config
        adapter = adapter_for(agent.command) if config.is_shared else None
        if adapter is None or has_credential(adapter.name, agent):
            return None
        plan = PERSONAL_PLANS.get(adapter.connector or "")
        if plan is None:
            return None
        barred = subscription.barred_fields(config.agent, command_of(adapter.name, agent))
        is_there = (plan.is_in(config.agent) and plan.login not in barred) or (lent and plan.is_in(lent))
        strangers = self._strangers(plan, users, lent) if is_there else []
        if not strangers:
            return None
        owner = self._owner_of(plan, lent) or OPERATOR.name
        stranger = self._owners.spender(strangers[0]).name
        fix = f"connect an API key with `{connect_command(adapter.name)} --key`"
        return f"The {plan.title} subscription serves only {owner}, and this is for {stranger}; {fix}."

    def _strangers(self, plan: PersonalPlan, users: Users, lent: AgentCredentials | None) -> list[Owner | None]:
        name = self._owner_of(plan, lent)
        return [user for user in users if not self._owners.is_called(user, name)]

    def _owner_of(self, plan: PersonalPlan, lent: AgentCredentials | None) -> str:
        """The name of whose the subscription is. Empty for the operator, who alone can lend one."""
        return "" if lent and plan.is_in(lent) else plan.owner_in(self._settings.config.team)
