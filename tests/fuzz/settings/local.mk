check_PROGRAMS += tests/fuzz/settings/replay
TESTS += tests/fuzz/settings/replay
tests_fuzz_settings_replay_SOURCES = $(fuzz_replay) tests/fuzz/settings/seed.c \
  tests/fuzz/settings/target.c
tests_fuzz_settings_replay_LDADD = $(fuzz_site_libs)

EXTRA_PROGRAMS += tests/fuzz/settings/search
tests_fuzz_settings_search_SOURCES = tests/fuzz/settings/target.c
tests_fuzz_settings_search_LDADD = $(fuzz_site_libs)
tests_fuzz_settings_search_LDFLAGS = $(fuzz_ldflags)
