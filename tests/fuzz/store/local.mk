check_PROGRAMS += tests/fuzz/store/replay
TESTS += tests/fuzz/store/replay
tests_fuzz_store_replay_SOURCES = $(fuzz_replay) tests/fuzz/store/seed.c tests/fuzz/store/target.c
tests_fuzz_store_replay_LDADD = $(test_libs)

EXTRA_PROGRAMS += tests/fuzz/store/search
tests_fuzz_store_search_SOURCES = tests/fuzz/store/target.c
tests_fuzz_store_search_LDADD = $(test_libs)
tests_fuzz_store_search_LDFLAGS = $(fuzz_ldflags)
