view_cook_sources = tests/view/cook.c tests/view/cook.h

check_PROGRAMS += tests/view/geometry tests/view/files tests/view/corpus
TESTS += tests/view/geometry tests/view/files tests/view/corpus

tests_view_geometry_SOURCES = tests/view/geometry.c tests/view/model.c tests/view/model.h \
  $(view_cook_sources)
tests_view_geometry_LDADD = $(test_libs)
tests_view_files_SOURCES = tests/view/files.c tests/view/decode.c $(view_cook_sources)
tests_view_files_LDADD = $(test_libs)
tests_view_corpus_SOURCES = tests/view/corpus.c tests/view/decode.c $(view_cook_sources)
tests_view_corpus_LDADD = $(test_libs)
