tests_libsupport_la_SOURCES += tests/support/slide.c tests/support/slide.h
tests_libsupport_la_LIBADD += tools/libslide.la

check_LTLIBRARIES += tests/format/libcells.la
tests_format_libcells_la_SOURCES = tests/format/cells.c tests/format/cells.h tests/format/served.h
format_test_libs = tests/format/libcells.la $(test_libs)

format_tests = \
  tests/format/aperio \
  tests/format/catalog_memory \
  tests/format/catalog_names \
  tests/format/catalog_versions \
  tests/format/corpus \
  tests/format/jpeg2000 \
  tests/format/tools
check_PROGRAMS += $(format_tests)
TESTS += $(format_tests)
tests_format_aperio_LDADD = $(format_test_libs)
tests_format_catalog_memory_LDADD = $(format_test_libs)
tests_format_catalog_names_LDADD = $(format_test_libs)
tests_format_catalog_versions_LDADD = $(format_test_libs)
tests_format_corpus_LDADD = $(format_test_libs)
tests_format_jpeg2000_LDADD = $(format_test_libs)
tests_format_tools_LDADD = $(format_test_libs)
EXTRA_tests_format_tools_DEPENDENCIES = tools/make-sample$(EXEEXT)
