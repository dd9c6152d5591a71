"""Who may speak, and which of their segments are in the engine, by the speed that it was measured to have."""
