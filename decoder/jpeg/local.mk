libcore_la_SOURCES += decoder/jpeg/decode.c decoder/jpeg/jpeg.h decoder/jpeg/markers.c
