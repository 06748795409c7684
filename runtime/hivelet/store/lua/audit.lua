-- Stores an audit record that goes with no transition.
audit()
