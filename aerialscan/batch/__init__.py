"""Running a task over many scenes, into the outputs that the user asked for."""
