"""What people see: summaries, tables, pictures and reports."""
