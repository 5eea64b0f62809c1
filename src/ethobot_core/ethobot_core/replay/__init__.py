"""Open-loop replay of recorded sensor data through the controllers."""
