libcore_la_SOURCES += render/job.c render/job.h render/pixel.h render/render.c render/render.h \
  render/row.c render/row.h render/sample.h render/taps.h

include render/encode/local.mk
