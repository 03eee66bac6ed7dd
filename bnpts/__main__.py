"""`python -m bnpts`."""

from bnpts.app.cli import main

raise SystemExit(main())
