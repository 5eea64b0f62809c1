"""Reports and figures for trials, training and the study of the paper."""
