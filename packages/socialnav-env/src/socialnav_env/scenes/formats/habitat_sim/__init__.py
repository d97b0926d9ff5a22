"""Loading, baking and drawing through habitat-sim, in a process for each scene.

habitat-sim holds one scene a process and never frees its assets, and its packages often need
another Python than ours. A subprocess for each scene solves all three problems.
"""
