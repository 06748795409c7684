-- Stores an audit record that does not belong to any change of a task's state.
-- Requires: core/lua/lib/task_fields.lua
audit()
