"""What a team asks for: targets and their settings."""
