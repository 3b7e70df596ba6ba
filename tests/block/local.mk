tests_libsupport_la_SOURCES += \
  tests/block/random_block.c tests/block/random_block.h \
  tests/support/checkasm.c tests/support/checkasm.h

check_PROGRAMS += tests/block/variants
TESTS += tests/block/variants
tests_block_variants_LDADD = $(test_libs)
