"""What a project's own build needs to make a winner, without perfloom."""
