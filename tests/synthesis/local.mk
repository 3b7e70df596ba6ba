tests_libsupport_la_SOURCES += tests/synthesis/random_plan.c tests/synthesis/random_plan.h

check_PROGRAMS += tests/synthesis/checkasm
TESTS += tests/synthesis/checkasm
tests_synthesis_checkasm_LDADD = $(test_libs)
