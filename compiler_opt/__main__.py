"""`python -m compiler_opt` is the `compiler-opt` command."""

import sys

from compiler_opt.cli import main

sys.exit(main.main())
