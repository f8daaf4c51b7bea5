"""What a run has to do, under which settings, and whether the disk can hold it."""
