libcore_la_SOURCES += decoder/synthesis/reference.c decoder/synthesis/reference.h
