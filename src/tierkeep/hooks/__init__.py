"""The hooks. `entry_point` calls one handler for each event, which returns a `HookOutput`."""
