"""Goals, each in a file that is named after its value of `goal`.

A goal has `declare`, and says in `HAS_OWN_FIELD` where its distances come from. It may have
`FORMATS` for its own metrics, with None for a common one that does not apply, and a `HEADLINE`.
"""
