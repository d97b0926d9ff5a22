"""The `forecast` method: track people, forecast them, and lay the forecast out by manoeuvre."""
