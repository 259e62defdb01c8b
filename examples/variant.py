"""What every example shares: its command line, and a quick exit."""

import argparse
import atexit
import gc

# Collecting PyTorch's modules at exit would take as long as an example trains.
atexit.register(gc.freeze)


def is_fixed(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--fixed", action="store_true", help="follow the advice")
    return parser.parse_args().fixed
