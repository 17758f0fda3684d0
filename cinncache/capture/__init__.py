"""Running a user's program with the right logging on."""
