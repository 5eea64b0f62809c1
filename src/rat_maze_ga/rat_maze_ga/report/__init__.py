"""Tables, figures and animations for trials, studies and training."""
