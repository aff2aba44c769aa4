"""Learned inlining policies that make binaries smaller than `clang -Oz`."""

import sys

from compiler_opt.support import moved

sys.meta_path.insert(0, moved.Importer())
