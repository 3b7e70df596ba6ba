tests_libsupport_la_SOURCES += tests/support/openjpeg.c tests/support/openjpeg.h

check_LTLIBRARIES += tests/codestream/libhelpers.la
tests_codestream_libhelpers_la_SOURCES = \
  tests/codestream/audit.c tests/codestream/audit.h \
  tests/codestream/compare.c tests/codestream/compare.h \
  tests/codestream/decode.c tests/codestream/decode.h \
  tests/codestream/rewrite.c tests/codestream/rewrite.h \
  tests/codestream/writer.c tests/codestream/writer.h
codestream_test_libs = tests/codestream/libhelpers.la $(test_libs)

codestream_tests = \
  tests/codestream/access tests/codestream/boxes tests/codestream/corpus tests/codestream/damage \
  tests/codestream/signalling tests/codestream/sweep tests/codestream/syntax
check_PROGRAMS += $(codestream_tests)
TESTS += $(codestream_tests)
tests_codestream_access_LDADD = $(codestream_test_libs)
tests_codestream_boxes_LDADD = $(codestream_test_libs)
tests_codestream_corpus_LDADD = $(codestream_test_libs)
tests_codestream_damage_LDADD = $(codestream_test_libs)
tests_codestream_signalling_LDADD = $(codestream_test_libs)
tests_codestream_sweep_LDADD = $(codestream_test_libs)
tests_codestream_syntax_LDADD = $(codestream_test_libs)
