"""Classical local planners, which follow `waypoints` and read `lidar` and `detections`.

Kernels work in the world's axes, with the robot at the origin and at yaw 0. Places and velocities
are complex numbers, x + iz, so straight ahead is −i.
"""
