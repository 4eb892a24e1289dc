"""What is kept on disk: archives, models and run folders."""
