tests_libsupport_la_SOURCES += tests/render/random_job.c tests/render/random_job.h

check_PROGRAMS += tests/render/render
TESTS += tests/render/render
tests_render_render_LDADD = $(test_libs)
