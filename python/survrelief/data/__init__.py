"""From files to a validated cohort."""
