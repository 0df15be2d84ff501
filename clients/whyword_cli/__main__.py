import sys

from whyword_cli.main import main

sys.exit(main())
