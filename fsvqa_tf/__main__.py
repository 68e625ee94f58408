"""`python -m fsvqa_tf` is `fsvqa`."""

import sys

from fsvqa_tf.cli.main import main

sys.exit(main())
