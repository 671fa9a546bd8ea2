"""Files, folders, archives and commands on the machine of the job itself."""
