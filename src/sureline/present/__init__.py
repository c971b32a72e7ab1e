"""What people see: summaries, pictures, reports and replays."""
