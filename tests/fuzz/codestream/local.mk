check_PROGRAMS += tests/fuzz/codestream/replay
TESTS += tests/fuzz/codestream/replay
tests_fuzz_codestream_replay_SOURCES = $(fuzz_replay) tests/fuzz/codestream/seed.c \
  tests/fuzz/codestream/target.c
tests_fuzz_codestream_replay_LDADD = $(codestream_test_libs)

EXTRA_PROGRAMS += tests/fuzz/codestream/search
tests_fuzz_codestream_search_SOURCES = tests/fuzz/codestream/target.c
tests_fuzz_codestream_search_LDADD = $(codestream_test_libs)
tests_fuzz_codestream_search_LDFLAGS = $(fuzz_ldflags)

EXTRA_DIST += tests/fuzz/codestream/inputs
