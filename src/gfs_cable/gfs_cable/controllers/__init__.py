"""The built-in control laws, which map a robot's observation to a winch voltage."""
