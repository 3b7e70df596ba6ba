tests_libsupport_la_SOURCES += tests/support/slide.c tests/support/slide.h
tests_libsupport_la_LIBADD += tools/libslide.la
