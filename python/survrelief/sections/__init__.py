"""One question in each module: its result, and all that a report says of it."""
