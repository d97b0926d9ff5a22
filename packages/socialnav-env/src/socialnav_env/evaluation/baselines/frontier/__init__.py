"""An agent that maps what it sees, explores, and keeps out of people's way.

Positions are complex numbers: metres forward of the start, plus i times metres to its left.
"""
