"""`python -m yolokit`, which is also how torchrun starts it."""

from yolokit.cli.app import main

raise SystemExit(main())
