"""The tools of teams of agents."""

from __future__ import annotations

from tierkeep.tools.definition import Tool, choice, fields, flag, list_of, text, word

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tierkeep.policy.model import Policy
    from tierkeep.workspace.repo import Repo
_TEAM = word("Your own by default.")
_MEMBER = fields(
    "agent", "type", agent=word(), type=choice("dedicated", "shared"), role=text(most=200)
)
_PHASE = fields(
    "name",
    name=text("Its name or number. A new name adds a phase.", 100),
    status=choice("planned", "active", "completed"),
    agents=list_of(word()),
    add_criteria=list_of(text(most=300), "Exit criteria.", 30),
)


def _leads(repo: Repo, policy: Policy, agent: str | None) -> bool:
    from tierkeep.features.teams import membership

    teams = membership.names(repo, policy)
    return any(agent in (None, t) and not membership.is_completed(repo, policy, t) for t in teams)


def _belongs(repo: Repo, policy: Policy, agent: str | None) -> bool:
    from tierkeep.features.teams import membership

    return any(
        (agent in (None, team) or agent in membership.roster(repo, policy, team))
        and not membership.is_completed(repo, policy, team)
        for team in membership.names(repo, policy)
    )


TOOLS = (
    Tool(
        "team_status",
        "A team's goal, target date, roster, phases, exit criteria and latest milestones.",
        fields(team=_TEAM),
        handler="features.teams.handlers.status",
        generic_name=True,
        example="{}",
        reads=True,
        auto_approved=True,
        when=_belongs,
    ),
    Tool(
        "team_update",
        "For a team's own agent: change its manifest, all or nothing. Several phases may be "
        "active. A person must agree to a new member. A completed team never runs again.",
        fields(
            goal=text(most=1000),
            target_date=text("YYYY-MM-DD", 40),
            status=choice("active", "completed"),
            add_members=list_of(_MEMBER),
            remove_members=list_of(word()),
            phases=list_of(_PHASE, most=30),
        ),
        handler="features.teams.handlers.update",
        generic_name=True,
        example='{"phases": [{"name": "Search", "status": "active", "add_criteria": ["..."]}]}',
        auto_approved=True,
        when=_leads,
    ),
    Tool(
        "team_progress",
        "Record a milestone of your team, or that an exit criterion of a phase is met.",
        fields(
            team=_TEAM,
            milestone=text(most=400),
            phase=text("Its name or number.", 200),
            criterion=text("Some of its words.", 300),
            met=flag("False takes it back."),
        ),
        handler="features.teams.handlers.progress",
        generic_name=True,
        example='{"milestone": "The offer was accepted."}',
        auto_approved=True,
        when=_belongs,
    ),
)
