"""`python -m fsvqa_tf.tune` is `fsvqa tune`."""

import sys

from fsvqa_tf.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["tune", *sys.argv[1:]]))
