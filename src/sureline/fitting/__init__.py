"""One recipe per model: first pass, design, solve, diagnose."""
