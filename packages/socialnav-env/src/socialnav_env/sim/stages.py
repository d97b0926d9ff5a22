"""The kernels that change the state: beginning an episode, and taking a step."""

import math

from numpy.typing import NDArray

from socialnav_env.render.camera import heading
from socialnav_env.runtime.jit import ZERO, Record, f32, inlined
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.random import fold
from socialnav_env.runtime.vectors import Vec, distance, floor, load, scale, store
from socialnav_env.scenes.navigation.geodesic import (
    DistanceFields,
    Field,
    field_of,
    find_route,
    solve_field,
)
from socialnav_env.scenes.navigation.surface import advance
from socialnav_env.sim.crowd import (
    avoid_each_other,
    move_people,
    place_people,
    prefer_velocities,
    wrap_angle,
)
from socialnav_env.sim.pool import World, fields_in
from socialnav_env.sim.scoring import reward_step, score_episode
from socialnav_env.sim.sensors import sense_people, sense_pose
from socialnav_env.sim.state import (
    FORWARD,
    HUMAN_COLLISION,
    LEFT,
    LOOK_DOWN,
    LOOK_UP,
    RUNNING,
    STOP,
    SUCCESS,
    TIMEOUT,
    WRONG_STOP,
    State,
)

WHOLE_STEP, BEFORE_STEERING, AFTER_STEERING = range(3)


@inlined
def goal_field(fields: DistanceFields, state: State, env: int) -> Field:
    if state.rules[0].finds_objects:
        return field_of(fields, state.robots[env].episode.goal)
    return Field(state.target_routes[env], state.targets[env])


@inlined
def yaw_after(rules: Record, robot: Record, turns: int) -> float:
    """The robot's yaw once it has turned left this many more times."""
    degrees = f32(robot.turns + turns) * rules.turn_angle
    degrees -= f32(360) * f32(floor(degrees / f32(360)))
    return wrap_angle(robot.episode.yaw + degrees * f32(math.pi / 180))


@inlined
def drive(
    rules: Record, fields: DistanceFields, polygon: int, position: Vec, yaw: float
) -> tuple[int, Vec, bool]:
    """Where a forward move ends, and whether it ends in contact."""
    move = scale(heading(yaw), rules.forward_step)
    polygon, position, collided, _ = advance(
        fields.polygons, fields.patches, polygon, position, move
    )
    return polygon, position, collided


@inlined
def _distance_to_goal(fields: DistanceFields, state: State, env: int) -> float:
    robot = state.robots[env]
    return find_route(fields, goal_field(fields, state, env), robot.polygon, load(robot.position))[
        0
    ]


@inlined
def solve_goal(world: World, start: Record, search: NDArray, field_out: Field) -> None:
    """PointNav's field for the `episode`, in the `slot`, that a record names."""
    fields, target = fields_in(world, world.slots[start.slot].robot_fields), start.episode.target
    field_out.goals[0].polygon = target.polygon
    store(field_out.goals[0].position, load(target.position))
    solve_field(fields.polygons, fields.gates, search, field_out)


@Kernel
def solve_goals(env: int, lane: int, world: World, state: State) -> None:
    """PointNav needs this before `begin_episodes`."""
    field = Field(state.target_routes[env], state.targets[env])
    solve_goal(world, state.robots[env], state.search[lane], field)


@Kernel
def begin_episodes(env: int, lane: int, world: World, state: State) -> None:
    """Start the episode, in the slot, that the robot's record already names."""
    rules, robot = state.rules[0], state.robots[env]
    episode, slot = robot.episode, world.slots[robot.slot]
    fields = fields_in(world, slot.robot_fields)
    robot.key = fold(fold(rules.split_key, rules.crowd_seed), episode.index)
    robot.steps = robot.turns = robot.voxels_seen = robot.courteous_steps = robot.goal_pixels = 0
    robot.outcome, robot.collided, robot.path_length, robot.reward = RUNNING, False, ZERO, ZERO
    robot.terminated = robot.truncated = False
    robot.tilts, robot.pitch, robot.last_action = 0, ZERO, STOP
    terms, metrics = robot.reward_terms, robot.metrics
    metrics.success = metrics.spl = metrics.soft_spl = metrics.dts = ZERO
    metrics.human_collision = metrics.psc = metrics.psc_success = ZERO
    terms.success = terms.progress = terms.slack = terms.exploration = terms.collision = ZERO
    robot.polygon, robot.yaw = episode.start.polygon, yaw_after(rules, robot, 0)
    store(robot.position, load(episode.start.position))

    robot.start_distance = robot.distance_to_goal = _distance_to_goal(fields, state, env)
    if rules.num_people:
        roles = world.roles[slot.roles[0] : slot.roles[1]]
        place_people(rules, fields_in(world, slot.people_fields), roles, robot, state.people[env])
    sense_pose(robot)
    sense_people(rules, robot, state.people[env], state.social_compass[env])


@inlined
def _move_robot(fields: DistanceFields, state: State, env: int, action: int) -> None:
    rules, robot = state.rules[0], state.robots[env]
    before, robot.last_distance = load(robot.position), robot.distance_to_goal
    store(robot.last_position, before)
    robot.steps += 1
    robot.collided, robot.last_action = False, action
    if action == STOP:
        is_in_view = robot.goal_pixels > 0 or not rules.require_in_view
        has_arrived = robot.distance_to_goal < rules.success_distance
        robot.outcome = SUCCESS if has_arrived and is_in_view else WRONG_STOP
    elif action == FORWARD:
        robot.polygon, after, robot.collided = drive(
            rules, fields, robot.polygon, before, robot.yaw
        )
        store(robot.position, after)
        robot.path_length += distance(before, after)
        robot.distance_to_goal = _distance_to_goal(fields, state, env)
    elif action < LOOK_UP:
        robot.turns += 1 if action == LEFT else -1
        robot.yaw = yaw_after(rules, robot, 0)
    elif rules.look_actions and action <= LOOK_DOWN:  # any other waits
        robot.tilts += 1 if action == LOOK_UP else -1
        robot.pitch = wrap_angle(f32(robot.tilts) * rules.tilt_angle * f32(math.pi / 180))


@Kernel
def take_steps(
    env: int, lane: int, world: World, state: State, actions: NDArray, part: int
) -> None:
    """A crowd model in Python runs between two calls, for the parts before and after steering."""
    rules, robot, people = state.rules[0], state.robots[env], state.people[env]
    action, slot = actions[env], world.slots[robot.slot]
    fields = fields_in(world, slot.people_fields)
    if part != AFTER_STEERING:
        _move_robot(fields_in(world, slot.robot_fields), state, env, action)
        if action != STOP:
            prefer_velocities(rules, fields, people)
    if part == BEFORE_STEERING:
        return

    if action != STOP:
        if part == WHOLE_STEP:
            avoid_each_other(rules, fields, robot, people, state.half_planes[lane])
        if move_people(rules, fields, robot, people) < rules.collision_distance:
            robot.outcome = HUMAN_COLLISION
        elif robot.steps >= rules.max_steps:
            robot.outcome = TIMEOUT

    sense_pose(robot)
    nearest = sense_people(rules, robot, people, state.social_compass[env])
    robot.courteous_steps += nearest >= rules.personal_space
    reward_step(rules, robot, robot.last_distance - robot.distance_to_goal, state.voxels[env])
    if robot.outcome != RUNNING:
        robot.terminated, robot.truncated = robot.outcome != TIMEOUT, robot.outcome == TIMEOUT
        score_episode(rules, robot)
