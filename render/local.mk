libcore_la_SOURCES += render/brush.h render/convert.c render/convert.h render/job.c render/job.h \
  render/paint.c render/paint.h render/pixel.h render/profile.h render/render.c render/render.h \
  render/row.c render/row.h render/sample.h render/taps.h

include render/encode/local.mk
include render/warp/local.mk
