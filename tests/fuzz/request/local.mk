check_PROGRAMS += tests/fuzz/request/replay
TESTS += tests/fuzz/request/replay
tests_fuzz_request_replay_SOURCES = $(fuzz_replay) tests/fuzz/request/seed.c \
  tests/fuzz/request/target.c
tests_fuzz_request_replay_LDADD = $(fuzz_site_libs)

EXTRA_PROGRAMS += tests/fuzz/request/search
tests_fuzz_request_search_SOURCES = tests/fuzz/request/target.c
tests_fuzz_request_search_LDADD = $(fuzz_site_libs)
tests_fuzz_request_search_LDFLAGS = $(fuzz_ldflags)

EXTRA_DIST += tests/fuzz/request/inputs
