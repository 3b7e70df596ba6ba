tests_libsupport_la_SOURCES += tests/support/openjpeg.c tests/support/openjpeg.h
