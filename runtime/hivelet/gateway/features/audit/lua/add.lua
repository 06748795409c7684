-- Stores an audit record that goes with no transition.
-- Requires: core/lua/lib/task_fields.lua
audit()
