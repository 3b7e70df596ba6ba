libcore_la_SOURCES += \
  cuda/accounts.h \
  cuda/arena.h \
  cuda/backend.c cuda/backend.h \
  cuda/batch.c cuda/batch.h \
  cuda/block/coder.h \
  cuda/block/passes.h \
  cuda/block/shapes.h \
  cuda/block/stage.c cuda/block/stage.h \
  cuda/block/tables.c cuda/block/tables.h \
  cuda/device.h \
  cuda/kernel.h \
  cuda/kernels.h \
  cuda/lane.c \
  cuda/pictures.c cuda/pictures.h \
  cuda/synthesis.c cuda/synthesis.h \
  cuda/unit.h \
  cuda/work.h

cuda_sources = \
  cuda/block/thread.cu \
  cuda/block/warp.cu \
  cuda/device.cu \
  cuda/pack.cu \
  cuda/render.cu \
  cuda/wavelet.cu

include cuda/encode/local.mk

if HAVE_CUDA
libdevice_la_SOURCES = $(cuda_sources)
libdevice_la_LIBADD = $(CUDA_LIBS)
else
libdevice_la_SOURCES = cuda/absent.c
endif

.cu.lo:
	$(AM_V_GEN)$(LIBTOOL) $(AM_V_lt) --tag=CC --mode=compile \
	  $(NVCC) $(CUDA_HOST_FLAGS) $(NVCC_WERROR) -I$(top_srcdir) --fmad=false $(NVCCFLAGS) \
	  -MMD -MP -MT $@ -MF $@.d -c -o $@ $<

# Automake tracks no headers for .cu files.
-include $(cuda_sources:.cu=.lo.d)
MOSTLYCLEANFILES += $(cuda_sources:.cu=.lo.d)
