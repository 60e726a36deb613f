# The tests of replay.
