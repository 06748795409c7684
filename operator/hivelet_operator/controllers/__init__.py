"""The reconcilers, and the work queue's keys that trigger them."""
