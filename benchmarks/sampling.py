"""The host's share of a large batch's steps: sampling episodes, and rotating scenes in and out."""

import time

from socialnav_env.sim.settings import Settings
from socialnav_env.sim.simulator import Simulator

STEPS, EPISODE_STEPS = 400, 100
SCENE_STEPS = 500_000  # as on a GPU


def main() -> None:
    print("Envs; first reset's episodes, ms; then for each env step, ns; houses built")
    for envs in (256, 4096, 65_536):  # the first loads the kernels
        simulator = Simulator(Settings(sensors=(), scene_steps=SCENE_STEPS), envs)
        sampler, running = simulator.sampler, simulator.state.robots["episode"]
        simulator.make_resident(sampler.sample(1))  # builds the first houses
        start = time.process_time()
        running[:] = sampler.sample(envs)
        sampled, houses, count = time.process_time(), set(), envs // EPISODE_STEPS
        for step in range(STEPS):
            sampler.steps_since_rotation += envs
            episodes, first = sampler.sample(count), step % EPISODE_STEPS * count
            running[first : first + count] = episodes
            simulator.make_resident(episodes)
            houses.update(episodes["scene"].tolist())
        each = (time.process_time() - sampled) / (STEPS * envs)
        if envs > 256:
            print(f"{envs:,}; {1e3 * (sampled - start):.0f}; {1e9 * each:.0f}; {len(houses) - 16}")


if __name__ == "__main__":
    main()
