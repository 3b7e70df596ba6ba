libcore_la_SOURCES += cuda/backend.h cuda/device.h cuda/kernel.h cuda/kernels.h

cuda_sources = cuda/device.cu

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
