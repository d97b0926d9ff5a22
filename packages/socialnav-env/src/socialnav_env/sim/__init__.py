"""The batched simulator: state, and the stages of a step."""
