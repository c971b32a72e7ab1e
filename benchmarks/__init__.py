"""Speed, memory and accuracy beside peers, with every answer checked."""
