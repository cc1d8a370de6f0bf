"""What a plugin implements or is handed, and how components are found and stored."""
