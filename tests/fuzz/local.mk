fuzz_seed_sources = tests/fuzz/seed.c tests/fuzz/seed.h

check_PROGRAMS += tests/fuzz/replay tests/fuzz/seeds
TESTS += tests/fuzz/replay
tests_fuzz_replay_SOURCES = \
  tests/fuzz/replay.c tests/fuzz/target.c tests/fuzz/target.h $(fuzz_seed_sources)
tests_fuzz_replay_LDADD = $(codestream_test_libs)
tests_fuzz_seeds_SOURCES = tests/fuzz/seeds.c $(fuzz_seed_sources)
tests_fuzz_seeds_LDADD = $(codestream_test_libs)

EXTRA_DIST += tests/fuzz/inputs tests/fuzz/run
