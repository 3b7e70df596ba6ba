libcore_la_SOURCES += render/warp/filter.c render/warp/mesh.h render/warp/pixel.h \
  render/warp/square.h render/warp/stage.c render/warp/warp.c render/warp/warp.h
