if HAVE_OPENJPEG
noinst_LTLIBRARIES += tools/libslide.la
tools_libslide_la_SOURCES = \
  tools/slide_writer.c tools/slide_writer.h \
  tools/tile_encoder.c tools/tile_encoder.h
tools_libslide_la_LIBADD = $(OPENJPEG_LIBS)
endif
