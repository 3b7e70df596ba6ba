tests_libsupport_la_SOURCES += tests/ht/encoder.c tests/ht/encoder.h tests/ht/random_block.c \
  tests/ht/random_block.h

check_PROGRAMS += tests/ht/checkasm
TESTS += tests/ht/checkasm
tests_ht_checkasm_LDADD = $(test_libs)

check_PROGRAMS += tests/ht/openjph
TESTS += tests/ht/openjph
tests_ht_openjph_LDADD = $(test_libs)
