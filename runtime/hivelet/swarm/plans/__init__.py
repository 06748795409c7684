"""Writes plans, carries them out, and adds to them until their goal is met."""
