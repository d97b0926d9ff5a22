"""Goals: each has `declare`, and says in `HAS_OWN_FIELD` where its distances come from."""
