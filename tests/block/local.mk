tests_libsupport_la_SOURCES += \
  tests/block/random_block.c tests/block/random_block.h \
  tests/support/checkasm.c tests/support/checkasm.h
