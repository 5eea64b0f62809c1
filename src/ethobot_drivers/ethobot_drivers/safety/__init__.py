"""Safety state machines: motor watchdog, start request and emergency stop latch."""
