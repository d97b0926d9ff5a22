"""The built-in sensors that see what no robot could."""

PROXIMITY_SENSORS = ("risk", "social_compass")
PEOPLE_STATES = "people_states"
# Each one, with the setting that adds it to the observation.
PRIVILEGED_SENSORS = dict.fromkeys(PROXIMITY_SENSORS, "proximity_sensors")
PRIVILEGED_SENSORS[PEOPLE_STATES] = "people_sensor"
