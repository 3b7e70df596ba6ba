fuzz_dicom_ldflags = -Wl,--wrap=clock_gettime

check_PROGRAMS += tests/fuzz/dicom/replay
TESTS += tests/fuzz/dicom/replay
tests_fuzz_dicom_replay_SOURCES = $(fuzz_replay) tests/fuzz/dicom/seed.c tests/fuzz/dicom/target.c
tests_fuzz_dicom_replay_LDADD = $(test_libs)
tests_fuzz_dicom_replay_LDFLAGS = $(AM_LDFLAGS) $(fuzz_dicom_ldflags)

EXTRA_PROGRAMS += tests/fuzz/dicom/search
tests_fuzz_dicom_search_SOURCES = tests/fuzz/dicom/target.c
tests_fuzz_dicom_search_LDADD = $(test_libs)
tests_fuzz_dicom_search_LDFLAGS = $(fuzz_ldflags) $(fuzz_dicom_ldflags)
