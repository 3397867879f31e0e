"""Tests of the eventide command, of EVENTIDE_SLOW_MS, and of installing."""
