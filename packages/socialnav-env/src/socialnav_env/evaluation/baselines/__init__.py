"""Agents that learn nothing, by name. Each is imported only when it is asked for."""

BASELINES = {
    name: f"{__name__}.{target}"
    for name, target in {
        "random": "simple:RandomAgent",
        "forward": "simple:ForwardAgent",
        "oracle": "oracle:OracleAgent",
        "social-oracle": "social_oracle:SocialOracleAgent",
        "frontier": "frontier.agent:FrontierAgent",
    }.items()
}
