"""What happened to each patient, and when."""
