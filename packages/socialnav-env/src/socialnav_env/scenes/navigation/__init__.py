"""Walking on a navmesh: ray casts, geodesic distances and routes."""
