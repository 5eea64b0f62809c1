"""`python -m ethobot`."""

from ethobot.cli.main import main

raise SystemExit(main())
