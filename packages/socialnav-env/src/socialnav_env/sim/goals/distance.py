"""The way to an episode's goal, of any kind."""

from socialnav_env.runtime.jit import Record, inlined
from socialnav_env.runtime.vectors import load
from socialnav_env.scenes.navigation.geodesic import DistanceFields, Field, field_of, find_route
from socialnav_env.sim.pool import World, fields_in
from socialnav_env.sim.state import State


@inlined
def goal_field(fields: DistanceFields, state: State, env: int) -> Field:
    if state.rules[0].has_own_field:
        return Field(state.target_routes[env], state.targets[env])
    return field_of(fields, state.robots[env].episode.goal)


@inlined
def distance_to_goal(world: World, state: State, env: int) -> float:
    """Metres along the navmesh."""
    robot = state.robots[env]
    fields = fields_in(world, world.slots[robot.slot].robot_fields)
    field = goal_field(fields, state, env)
    return find_route(fields, field, robot.polygon, load(robot.position))[0]


@inlined
def has_found_goal(rules: Record, robot: Record) -> bool:
    """Whether stopping now succeeds."""
    is_in_view = robot.goal_pixels > 0 or not rules.require_in_view
    return robot.distance_to_goal < rules.success_distance and is_in_view
