libcore_la_SOURCES += \
  tiles/export/export.c tiles/export/export.h \
  tiles/export/outputs.c tiles/export/outputs.h \
  tiles/export/pgx.c \
  tiles/export/png.c \
  tiles/export/tiff.c \
  tiles/export/writer.h
