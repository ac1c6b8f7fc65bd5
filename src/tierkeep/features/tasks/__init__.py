"""The task list that agents share."""
