"""Agents that learn nothing, by name. Each is imported only when it is asked for."""

import pkgutil
from typing import Any

BASELINES = {
    name: f"{__name__}.{target}"
    for name, target in {
        "random": "simple:RandomAgent",
        "forward": "simple:ForwardAgent",
        "oracle": "oracle:OracleAgent",
        "social-oracle": "social_oracle:SocialOracleAgent",
        "frontier": "frontier.agent:FrontierAgent",
        "orca": "planners.orca:Orca",
        "social-force": "planners.social_force:SocialForce",
        "dwa": "planners.dwa:Dwa",
        "mppi": "planners.mppi:Mppi",
    }.items()
}
PLANNERS = "orca", "social-force", "dwa", "mppi"


def planner(name: str, **parameters: float) -> Any:
    """A classical planner for `evaluate`, with other parameters than its tuned ones.

    Args:
        name: "orca", "social-force", "dwa" or "mppi".
        **parameters: Any that docs/planners.md lists for it.

    Returns:
        An `Agent`. Its `defaults` has each parameter for continuous and for discrete control.
    """
    if name not in PLANNERS:
        raise ValueError(f"there is no planner {name!r}; give {', '.join(PLANNERS)}")
    return pkgutil.resolve_name(BASELINES[name])(**parameters)
