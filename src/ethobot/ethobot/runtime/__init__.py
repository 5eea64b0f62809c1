"""Start, supervise and stop the processes of one trial."""
